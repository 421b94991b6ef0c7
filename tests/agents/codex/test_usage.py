import pytest

from tests.agents.codex.rollouts import Rollout, ordered_id


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        pytest.param([(5, 5), (5, 5), (12, 7), (12, 7)], 12, id="repeated"),
        pytest.param([(5, 5), (12, 7), (12, 900)], 12, id="an estimate after compaction"),
        pytest.param([(5, 5), (20, 7)], 20, id="a request was left out"),
        pytest.param([(5, 5), (12, 7), (3, 3)], 15, id="a resume begins again"),
        pytest.param([(5, 5), (8, 8)], 13, id="it begins again higher"),
    ],
)
def test_usage_is_the_growth_of_the_total(tmp_path, counts, expected):
    rollout = Rollout(tmp_path).prompt("Go").event("token_count", info=None)
    for total, last in counts:
        rollout.tokens(total, last)
    assert rollout.session()["usage"]["output_tokens"] == expected


def test_a_fork_leaves_out_the_total_that_it_took_over(tmp_path):
    fork = Rollout(tmp_path, 2, forked_from_id=ordered_id(1)).prompt("Go").finish().tokens(107, 7)
    assert fork.session()["usage"]["output_tokens"] == 7
