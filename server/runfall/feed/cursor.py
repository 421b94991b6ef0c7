"""How far a subscriber or an output has read the store's log."""

import msgspec

from runfall.store.changes import Log


class Cursor(msgspec.Struct, frozen=True, omit_defaults=True):
    """The subscriber has every row up to `rev`, except the `pending_revs` of an unfinished snapshot."""

    store_id: str = ""
    rev: int = 0
    pending_revs: tuple[int, ...] = ()

    def belongs_to(self, log: Log) -> bool:
        """False if the store has since been rebuilt, or restored from an older copy."""
        return self.store_id == log.store_id and self.rev <= log.rev

    def can_resume(self, log: Log) -> bool:
        """Whether the log still has every change after this cursor, removals included."""
        return self.belongs_to(log) and self.rev >= log.horizon
