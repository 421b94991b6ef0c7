from runfall.agents.kit import Emitter, TurnTracker
from runfall.events import Prompted, Woke, place_at

TS = 1_800_000_000_000


def test_a_reply_continues_a_turn_that_was_prompted_or_only_stopped():
    emit, turns = Emitter(session="s"), TurnTracker()
    turns.prompted(emit.turn_at("p", TS), "Go")
    assert turns.replied(emit, "a", TS + 1) == []
    turns.stopped(emit.at("a", TS + 1), "error")
    assert turns.replied(emit, "b", TS + 2) == []


def test_a_reply_after_the_end_begins_a_turn():
    emit, turns = Emitter(session="s"), TurnTracker()
    turns.ended(emit.at("end", TS))
    assert turns.replied(emit, "a", TS + 1) == [Woke(session="s", key="a", ts=TS + 1, place=place_at(TS + 1))]


def test_injected_text_begins_a_turn_at_its_own_place_once_a_reply_follows():
    emit, turns = Emitter(session="s"), TurnTracker()
    notice = emit.at("notice", TS)
    turns.injected(notice, task="build")
    assert turns.replied(emit, "a", TS + 1) == [Woke(**notice, task="build")]
    command = emit.at("command", TS + 2)
    turns.injected(command, prompt="/review")
    assert turns.replied(emit, "b", TS + 3) == [Prompted(**command, text="/review")]


def test_injected_text_begins_no_turn_if_a_prompt_comes_first():
    emit, turns = Emitter(session="s"), TurnTracker()
    turns.injected(emit.at("notice", TS))
    turns.prompted(emit.turn_at("p", TS + 1), "Go")
    assert turns.replied(emit, "a", TS + 2) == []
