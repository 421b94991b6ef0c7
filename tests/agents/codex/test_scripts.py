import pytest

from runfall.agents.codex.scripts import script_label
from tests.agents.codex.rollouts import START, Rollout


@pytest.mark.parametrize(
    ("source", "label"),
    [
        ('await tools.exec_command({"cmd": "echo \\"é\\"\\nls"})', 'echo "é" ls'),
        ("tools.exec_command({cmd: 'make'}); tools.exec_command({cmd: `ls ${dir}`})", "make · ls ${dir}"),
        ('tools.apply_patch("*** Begin Patch\\n*** Update File: a.py\\n@@")', "patch a.py"),
        ("tools.mcp__docs__lookup({key: 1})", "docs lookup"),
        ('// @exec: {"yield_time_ms": 1}\nthrow new Error()', "throw new Error()"),
    ],
)
def test_a_script_is_labelled_by_what_it_runs(source, label):
    assert script_label(source) == label


def test_a_nested_call_goes_to_the_running_script_that_names_it(tmp_path):
    rollout = Rollout(tmp_path).prompt("Build")
    rollout.script("first", "tools.exec_command({cmd: 'make'})", at=100)
    rollout.script("second", "tools.exec_command({cmd: 'pytest'})", at=110)
    rollout.item("CommandExecution", "exec-1", 120, 900, command=["bash", "-lc", "make"], exit_code=0)

    calls = rollout.calls()
    nested = calls["exec-1"]
    assert (nested["parent_call_id"], nested["summary"]) == (calls["first"]["id"], "make")
    assert (nested["start_ts"] - START, nested["end_ts"] - START) == (120, 900)
    assert calls["first"]["status"] == calls["second"]["status"] == "open"


def test_a_nested_call_that_ends_in_a_later_turn_stays_with_its_script(tmp_path):
    rollout = Rollout(tmp_path).prompt("Serve").script("script", "tools.exec_command({cmd: 'serve'})", at=100)
    rollout.output("script", "Script completed\nOutput:\n", at=500).finish()
    rollout.prompt("Stop").script("later", "text(1)", at=2000)
    rollout.item("CommandExecution", "exec-1", 120, 3000, command=["serve"], exit_code=-1, status="failed")

    calls = rollout.calls()
    assert calls["exec-1"]["parent_call_id"] == calls["script"]["id"]
    assert (calls["exec-1"]["run_id"], calls["exec-1"]["status"]) == (
        calls["script"]["run_id"],
        "interrupted",
    )


def test_a_script_and_its_calls_stay_in_their_run_when_the_clock_is_set_back(tmp_path):
    rollout = Rollout(tmp_path).prompt("One").finish()
    rollout.at = 60_000
    rollout.prompt("Two").script("script", "text(1)", at=1000).item("CommandExecution", "exec-1", 1100, 1200)

    runs = {
        run["user_prompt"]: [call["native_id"] for call in run["tool_calls"]]
        for run in rollout.session()["runs"]
    }
    assert runs == {"One": [], "Two": ["script", "exec-1"]}
