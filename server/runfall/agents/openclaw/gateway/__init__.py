"""A read-only client of an OpenClaw gateway."""
