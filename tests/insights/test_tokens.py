import sys

import pytest
from genai_prices import Usage, calc_price

from tests.support.story import Story, at

main, child = Story(), Story("child")
MODEL = "claude-sonnet-4-5"


def list_price(**tokens):
    return float(calc_price(Usage(**tokens), MODEL).total_price)


def test_a_recorded_cost_is_kept_and_a_model_with_no_price_is_named(pipeline, insights):
    paid, unknown = main.spend(1, 10, model=MODEL, cost_usd=7.0), main.spend(2, 5)
    pipeline.tell(main.seen(model="home-made"), main.prompt(0), paid, unknown)
    found = insights()
    assert [(each.model, each.output_tokens, each.cost_usd) for each in found.models] == [
        (MODEL, 10, 7.0),
        ("home-made", 5, None),
    ]
    assert (found.cost.recorded_usd, found.cost.estimated_usd) == (7.0, 0)
    assert found.cost.unpriced_models == ["home-made"]


@pytest.mark.parametrize("name", [MODEL, f"anthropic/{MODEL}"])
def test_an_estimate_prices_each_request_in_its_own_tier(pipeline, insights, name):
    sizes = (90_000, 100_000, 110_000, 250_000)
    spent = (
        main.spend(size / 1000, 100, input_tokens=50, cache_read_tokens=size, model=name) for size in sizes
    )
    pipeline.tell(main.prompt(0), *spent)
    expected = sum(
        list_price(input_tokens=size + 50, cache_read_tokens=size, output_tokens=100) for size in sizes
    )
    assert insights().cost.estimated_usd == pytest.approx(expected)


def test_without_the_extra_nothing_is_estimated(pipeline, insights, monkeypatch):
    monkeypatch.setitem(sys.modules, "genai_prices", None)
    pipeline.tell(main.prompt(0), main.spend(1, 10, model=MODEL))
    cost = insights().cost
    assert (cost.can_estimate, cost.estimated_usd, cost.unpriced_models) == (False, 0, [MODEL])


def test_a_running_total_covers_subagents_and_is_shared_out_by_tokens(pipeline, insights):
    pipeline.tell(
        main.seen(cost_usd=8.0, model=MODEL), main.prompt(0), main.spend(1, 100), main.spend(50, 200)
    )
    pipeline.tell(child.seen(parent="main", model=MODEL), child.prompt(2), child.spend(3, 100))
    assert (insights().cost.recorded_usd, insights().cost.estimated_usd) == (8.0, 0)
    assert insights(until=at(10)).cost.recorded_usd == 4.0


def test_a_session_with_only_its_totals_counts_whole(pipeline, insights):
    spent = (main.spend(second, 0, input_tokens=100_000) for second in (1, 2, 3))
    pipeline.tell(main.seen(model=MODEL), main.prompt(0), *spent)
    with pipeline.store.writing(at(5)) as writer:
        writer.db.execute("DELETE FROM requests")  # another machine sends none
    cost = insights().cost
    assert cost.sessions_counted_whole == 1
    assert cost.estimated_usd == pytest.approx(3 * list_price(input_tokens=100_000))
