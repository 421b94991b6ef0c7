import pytest

from runfall.agents.fields import epoch_ms
from tests.agents.tours import Recording

SHELL = "run_shell_command__"


@pytest.fixture
def tour(tmp_path):
    return Recording(tmp_path, "gemini/0.72.0", "tmp/shop/chats/session-*.jsonl")


def test_a_session_has_its_summary_its_folder_and_a_command_to_resume_it(tour):
    session = tour.read().session
    assert (session["title"], session["cwd"]) == ("Check on the shop", "/home/dev/shop")
    assert session["resume_command"].endswith(f"gemini --resume {session['native_id']}")


def test_a_reply_that_is_written_many_times_is_counted_once(tour):
    usage = tour.cut_after("Ask for help").read().session["usage"]
    assert (usage["input_tokens"], usage["cache_read_tokens"], usage["output_tokens"]) == (1200, 800, 100)


def test_runs_end_as_they_did_and_injected_text_begins_none(tour):
    assert [(run["user_prompt"], run["status"]) for run in tour.read().session["runs"]] == [
        ("Check the shop", "ok"),
        ("Ask for help", "ok"),
        ("Wait for ever", "interrupted"),
        ("Try once more", "error"),
        ("Tidy up", "interrupted"),
    ]
    assert "Too odd" in tour.runs["Try once more"]["error"]
    assert tour.said("assistant") == ["Checked.", "Asked."]


def test_a_compression_shows_its_summary_and_none_of_its_copies(tour):
    assert tour.read().said("system").count("The context was compacted.\n\nCheck on the shop") == 1
    assert tour.said("user").count("Try once more") == 1


def test_only_the_ends_of_parallel_calls_are_approximate(tour):
    calls = tour.read().calls
    assert (calls[f"{SHELL}quick"]["approximate"], calls["glob__list"]["approximate"]) == (True, False)


def test_a_subagent_is_linked_before_its_call_names_it(tour):
    tour.cut_after("invoke_agent__help").read()
    assert tour.calls["invoke_agent__help"]["child_session_id"] == tour.calls[f"{SHELL}tests"]["session_id"]


def test_a_reply_does_not_end_the_run_before_its_calls_can_follow(tour):
    reply = tour.cut_after('"type":"gemini"').records[-1]
    reply["content"] = "I will look."
    assert tour.read(epoch_ms(reply["timestamp"])).runs["Check the shop"]["status"] == "open"


def test_a_rewind_undoes_its_prompt_and_those_after_it(tour):
    tour.records.append({"$rewindTo": tour.records[tour.index("Try once more")]["id"]})
    assert [prompt for prompt, run in tour.read().runs.items() if run["undone"]] == [
        "Try once more",
        "Tidy up",
    ]


@pytest.mark.parametrize(
    ("notice", "expected"),
    [
        (None, ("error", None)),
        ({"type": "error", "content": "No such model"}, ("error", "No such model")),
        ({"type": "info", "content": "Request cancelled."}, ("interrupted", None)),
    ],
)
def test_a_request_that_the_cli_takes_back_ends_its_run_and_undoes_nothing(tour, notice, expected):
    prompt = tour.cut_after("Ask for help").records[-1]
    ts = epoch_ms(prompt["timestamp"])
    tour.records.append({"$rewindTo": prompt["id"]})
    if notice:
        tour.records.append({**notice, "id": "notice", "timestamp": ts + 50})
    run = tour.read(ts + 60_000).runs["Ask for help"]
    assert (run["status"], run["error"], run["undone"]) == (*expected, False)


def test_a_prompt_is_what_was_typed_without_the_files_that_it_names(tour):
    prompt = tour.records[tour.index("Tidy up")]
    prompt["displayContent"], prompt["content"] = prompt["content"], [{"text": "Tidy up"}, {"text": "apples"}]
    assert "Tidy up" in tour.read().runs


def test_the_persons_own_command_is_set_apart(tour):
    assert tour.read().notices()[1:] == [("command", "!echo mine"), ("output", "mine")]


def test_new_types_and_parts_are_counted(tour):
    about = {"id": "new", "timestamp": tour.records[0]["startTime"]}
    tour.records.append({**about, "type": "novelty", "content": [{"hologram": {}}]})
    assert {each.name for each in tour.read().status.unknown} == {"novelty", "hologram"}
