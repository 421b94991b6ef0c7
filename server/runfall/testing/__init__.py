"""The checks that runfall's own agents pass, for the tests of any agent. They need no test framework."""

from runfall.testing.checks import check_chunking, check_mangled, check_restart, check_rows, check_truth
from runfall.testing.fuzz import mangled_lines, mangled_records, seeds
from runfall.testing.pipeline import Pipeline, calls_of, export_of
from runfall.testing.truth import truth_faults

__all__ = [
    "Pipeline",
    "calls_of",
    "check_chunking",
    "check_mangled",
    "check_restart",
    "check_rows",
    "check_truth",
    "export_of",
    "mangled_lines",
    "mangled_records",
    "seeds",
    "truth_faults",
]
