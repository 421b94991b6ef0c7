"""The first release's guide gave these names here. New tests import them from `runfall.testing`."""

from runfall.testing import mangled_lines, mangled_records, seeds

__all__ = ["mangled_lines", "mangled_records", "seeds"]
