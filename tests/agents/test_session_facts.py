"""Facts carry their own order, so that the fold need not rely on the order of reading."""

from runfall.agents.codex.layout import CodexLayout
from runfall.agents.openclaw.gateway.conversation import Conversation
from runfall.agents.opencode.decoder import SessionDecoder
from runfall.agents.opencode.records import Info
from runfall.agents.opencode.v2 import from_v2
from runfall.events import SessionSeen, Spent
from tests.agents.codex.rollouts import START, Rollout, ordered_id


def events_of(rollout, kind):
    events = CodexLayout().reader(rollout.path, 0).read(START).events
    return [event for event in events if isinstance(event, kind)]


def test_the_model_in_the_file_after_a_revert_is_placed_after_that_in_the_first(tmp_path):
    first = Rollout(tmp_path / "a").prompt("Go").line("turn_context", {"model": "old"}).finish()
    second = Rollout(tmp_path / "b", at=5000, history_base={"thread_id": ordered_id(1)})
    second.line("turn_context", {"model": "new"})
    newest_first = [*events_of(second, SessionSeen), *events_of(first, SessionSeen)]
    in_order = sorted(newest_first, key=lambda seen: seen.place)
    assert [seen.model for seen in in_order if seen.model] == ["old", "new"]


def test_a_codex_request_before_any_turn_context_names_the_model_of_the_settings(tmp_path):
    rollout = Rollout(tmp_path).event("thread_settings_applied", thread_settings={"model": "large"})
    rollout.start_turn().message("assistant", "A summary.").tokens(5, 5)
    assert [spent.model for spent in events_of(rollout, Spent)] == ["large"]


def test_an_opencode_compaction_names_its_model():
    record = {"model": {"id": "small"}, "tokens": {"output": 4}}
    [spent] = SessionDecoder(session="s").decode(from_v2("compaction", record, START, Info(id="s")))
    assert spent.model == "small"


def test_a_gateways_presences_keep_their_order_in_one_millisecond_and_when_its_clock_steps_back():
    conversation = Conversation("agent:main:main", session="s")
    changes = [(START, "busy"), (START, "idle"), (START - 5000, "busy")]
    first, second, third = (event for change in changes for event in conversation.presence(*change))
    assert first.place < second.place < third.place
