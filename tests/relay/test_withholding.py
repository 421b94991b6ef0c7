"""No transcript text leaves with `--no-bodies`, also not in a field that is added later."""

import msgspec
from msgspec import inspect
from msgspec.structs import replace

from runfall.events import Observed
from runfall.model import Alert, Call, Message, Removal, Run, Session
from runfall.relay.withholding import BLANKS
from tests.relay.machines import Machine
from tests.support.story import Story, at

# The text fields that are sent, ids aside. docs/many-machines.md lists them for the user.
SENT = {
    Session: {
        *("agent", "key", "host", "cwd", "git_branch", "model", "gateway", "resume_command"),
        *("waiting_for", "unreachable"),
        *("process.tty", "process.tmux_pane", "process.tmux_socket", "process.tmux_window"),
    },
    Run: set(),
    Call: {"name", "mcp_server"},
    Message: {"tool_name"},
    Alert: {"text"},  # cut to runfall's own words
    Removal: set(),
}

main = Story()


def text_fields(kind, path=()):
    """The path of each field that can hold free text, at any depth."""
    match kind:
        case inspect.StructType():
            for field in kind.fields:
                yield from text_fields(field.type, (*path, field.name))
        case inspect.UnionType():
            for each in kind.types:
                yield from text_fields(each, path)
        case inspect.CollectionType():
            yield from text_fields(kind.item_type, path)
        case inspect.DictType():
            yield from text_fields(kind.key_type, path)
            yield from text_fields(kind.value_type, path)
        case inspect.IntType() | inspect.FloatType() | inspect.BoolType():
            pass
        case inspect.LiteralType() | inspect.NoneType():
            pass
        case _:
            yield path


def test_every_text_field_is_classed_as_withheld_or_sent():
    for row_type, sent in SENT.items():
        leaving = {
            ".".join(path)
            for path in text_fields(inspect.type_info(row_type))
            if path[0] not in BLANKS.get(row_type, ()) and path[-1] != "id" and not path[-1].endswith("_id")
        }
        assert leaving == sent, f"add {row_type.__name__}'s new field to BLANKS, or to SENT and the docs"


def sent_with_and_without_bodies(machine):
    whole, machine.cursor = machine.batches(), 0
    return whole, machine.batches(bodies=False)


def test_the_error_of_a_run_and_the_phase_of_a_subagent_stay(tmp_path):
    with Machine(tmp_path, "laptop", now=at(0)) as laptop:
        laptop.tell(main.seen(phase="SECRET phase"), main.prompt(0))
        laptop.tell(replace(main.end(1, status="error"), error="SECRET error"), now=at(10))
        (whole,), bare = sent_with_and_without_bodies(laptop)
    assert (whole.sessions[0].phase, whole.runs[0].row.error) == ("SECRET phase", "SECRET error")
    assert b"SECRET" not in msgspec.json.encode(bare)


def test_what_a_stuck_call_was_seen_to_wait_for_stays(tmp_path):
    seen = Observed(session="main", key="a", activity="lock", detail="held by SECRET (7)", quiet_since=at(1))
    with Machine(tmp_path, "laptop", now=at(2)) as laptop:
        laptop.tell(main.prompt(0), main.call(1, "a"), seen).drain(at(120))
        (whole,), (bare,) = sent_with_and_without_bodies(laptop)
    assert "SECRET" in whole.alerts[0].text
    assert bare.alerts[0].text == "No progress for over 1m, behind a lock"
