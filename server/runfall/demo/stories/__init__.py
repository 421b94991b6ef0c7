"""The demo's sessions. All of them are invented."""
