class StoreError(Exception):
    """The store cannot be used. The message names the cause and the fix."""


class StoreInUseError(StoreError):
    """Another runfall is writing to it."""
