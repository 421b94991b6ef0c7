"""Renders bodies as token trees, which the page turns into elements without parsing anything."""
