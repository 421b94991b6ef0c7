"""The table that compares today's figures with the release's."""

import pytest

from benchmarks.figures import Figure
from benchmarks.results import PEER, RELEASE, TODAY, Results


def cells(release, today, peer=(), **target):
    results = Results()
    for program, values in ((RELEASE, release), (TODAY, today), (PEER, peer)):
        for value in values:
            results.add(program, Figure("Push", value, "ms", **target))
    return [cell.strip() for cell in results.table().splitlines()[-1].split("|")[2:-1]]


def test_a_row_has_the_medians_their_ratio_and_its_spread_over_the_rounds():
    row = cells([20, 40, 10], [8, 10, 12], peer=[5000], max_ratio=1 / 2)
    assert row == ["20 ms", "10 ms", "0.50 (0.25 to 1.20)", "ratio ≤ 0.5", "met", "5,000 ms"]


@pytest.mark.parametrize(
    ("release", "today", "target", "verdict"),
    [
        (10, 10, {}, "met"),
        (10, 11, {}, "**missed**, **worse**"),
        (10, 6, {"max_ratio": 1 / 2}, "**missed**"),
        (64, 68, {"at_most": 70}, "met, **worse**"),
        (0, 0, {"at_most": 0}, "met"),
        (0, 3, {"at_most": 0}, "**missed**, **worse**"),
        (50, 60, {"at_least": 60}, "met"),
        (60, 50, {"at_least": 60}, "**missed**, **worse**"),
    ],
)
def test_the_verdict_weighs_both_the_target_and_the_release(release, today, target, verdict):
    assert cells([release], [today], **target)[-1] == verdict


def test_a_figure_that_one_version_failed_to_give_is_not_judged():
    assert cells([10], []) == ["10 ms", "", "", "", ""]


def test_a_figure_that_the_release_lacks_is_judged_only_by_a_limit_of_its_own():
    assert cells([], [12], at_most=10) == ["", "12 ms", "", "≤ 10 ms", "**missed**"]
    assert cells([], [12]) == ["", "12 ms", "", "", ""]


def test_rounds_are_not_paired_once_one_has_failed():
    assert cells([10, 20, 30], [10, 30])[2] == "1.00"
