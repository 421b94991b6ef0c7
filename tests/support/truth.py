"""The first release's guide gave this name here. New tests import it from `runfall.testing`."""

from runfall.testing import truth_faults

__all__ = ["truth_faults"]
