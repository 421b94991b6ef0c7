"""Reads the sources, folds what they say and commits it."""
