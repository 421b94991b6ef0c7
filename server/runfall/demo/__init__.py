"""Generates a made-up working day. It is written in the agents' formats, and read like any real data."""
