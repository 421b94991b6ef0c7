"""The files that a run changed, and its failures, with those of its subagents."""

import pytest

from tests.support.story import Story, named

main, child = Story(), Story("child")


def edit(story, seconds, path, old="a\nb\n", new="a\nc\nd\n", status="ok", **result):
    key, fields = f"e{seconds}", {"path": path, "old_string": old, "new_string": new}
    return story.call(seconds, key, "edit", input=fields), story.result(seconds + 0.5, key, status, **result)


def run_ids(served):
    return [run["id"] for run in named(served.pipeline)["runs"]]


def changes(served, nth=0):
    files = served.get(f"/api/runs/{run_ids(served)[nth]}/changes")["files"]
    return [(file["path"], file["added"], file["removed"], len(file["call_ids"])) for file in files]


def test_one_file_under_two_names_is_summed(served):
    content = main.whole_call(1, 2, "w", "write", input={"path": "/shop/x.py", "content": "a\nb\n"})
    served.pipeline.tell(main.seen(cwd="/shop"), main.prompt(0), *content, *edit(main, 3, "./x.py"))
    assert changes(served) == [("/shop/x.py", 4, 1, 2)]


def test_failed_denied_and_open_edits_do_not_count(served):
    failed, denied = edit(main, 1, "/a", status="error"), edit(main, 2, "/b", status="denied")
    served.pipeline.tell(main.prompt(0), *failed, *denied, edit(main, 3, "/c")[0])
    assert changes(served) == []


def test_an_edit_that_names_no_file_is_counted(served):
    served.pipeline.tell(main.prompt(0), *main.whole_call(1, 2, "p", "apply_patch", input="[removed]"))
    assert served.get(f"/api/runs/{run_ids(served)[0]}/changes") == {"files": [], "unlisted": 1}


@pytest.mark.parametrize(
    ("tool", "fields", "added", "removed"),
    [
        ("Write", {"file_path": "/a", "content": ""}, 0, 0),
        ("Edit", {"file_path": "/a", "old_string": "x\ny", "new_string": ""}, 0, 2),
        ("Edit", {"file_path": "/a", "old_string": "", "new_string": "x"}, 1, 0),
        ("NotebookEdit", {"notebook_path": "/a", "new_source": "x\ny"}, 2, 0),
        ("NotebookEdit", {"notebook_path": "/a", "cell_id": "c", "edit_mode": "delete"}, 0, 0),
    ],
)
def test_an_unusual_edit_lists_its_file(served, tool, fields, added, removed):
    call = main.whole_call(1, 2, "e", tool, input=fields)
    served.pipeline.tell(main.prompt(0), *call, agent="claude-code")
    assert changes(served) == [("/a", added, removed, 1)]


def test_a_patch_gives_each_of_its_files(served):
    patch = "*** Begin Patch\n*** Add File: /a\n+x\n+y\n*** Update File: /b\n@@\n-p\n+q\n*** End Patch"
    served.pipeline.tell(main.prompt(0), *main.whole_call(1, 2, "p", "apply_patch", input=patch))
    assert changes(served) == [("/a", 2, 0, 1), ("/b", 1, 1, 1)]


def test_the_agents_own_patch_wins_and_has_line_numbers(served):
    served.pipeline.tell(main.prompt(0), *edit(main, 1, "/a", patch="@@ -7,2 +7,1 @@\n keep\n-drop"))
    assert changes(served) == [("/a", 0, 1, 1)]
    (diff,) = served.get(f"/api/runs/{run_ids(served)[0]}/diffs?path=/a")["diffs"]
    assert diff["tree"][0][1][1:] == [["same", ["keep"], "7"], ["removed", ["drop"], "8"]]


def test_a_subagents_work_belongs_to_the_run_that_gave_it(served):
    launch = main.call(1, "go", "task"), main.spawn("go", child="child"), main.result(2, "go", task="t")
    first = child.prompt(1), *edit(child, 12, "/late"), *edit(child, 13, "/x", status="error"), child.end(14)
    resumed = child.prompt(21), *edit(child, 22, "/again")
    served.pipeline.tell(main.prompt(0), *launch, main.prompt(10), main.prompt(20), *first, *resumed)
    assert [changes(served, nth) for nth in range(3)] == [[("/late", 2, 1, 1)], [], [("/again", 2, 1, 1)]]
    failures = served.get(f"/api/sessions/{named(served.pipeline)['id']}/failures")["failures"]
    assert failures == {run_ids(served)[0]: 1}
