import pytest

from runfall.render import diff
from tests.render.trees import elements, found, text_of


def rows(tree):
    return [(e.kind, text_of(e.children)) for e in elements(tree, "file", "same", "added", "removed", "gap")]


def test_an_edit_shows_what_changed_highlighted():
    tree = diff.render_edit("def f():\n    return 1\n", "def f():\n    return 2\n", "a.py")
    assert rows(tree) == [("same", "def f():"), ("removed", "    return 1"), ("added", "    return 2")]
    assert {("number", "1"), ("number", "2")} <= set(found(tree, "span"))


def test_a_long_unchanged_stretch_is_folded():
    same = "".join(f"line {n}\n" for n in range(20))
    shown = rows(diff.render_edit(same, same + "more", ""))
    assert shown[2:5] == [("same", "line 2"), ("gap", "14 unchanged lines"), ("same", "line 17")]
    assert shown[-1] == ("added", "more")


def test_a_patch_in_an_envelope_is_split_by_file():
    patch = (
        "*** Begin Patch\n*** Add File: new.py\n+x = 1\n*** Update File: q.sql\n@@\n keep\n--- old\n+++ new\n"
        "@@ def g():\n-a\n*** Delete File: gone.py\n*** End Patch\n"
    )
    tree = diff.render_patch(patch, "")
    assert found(tree, "file") == [("new file", "new.py"), ("", "q.sql"), ("deleted", "gone.py")]
    assert rows(tree)[3:8] == [
        ("same", "keep"),
        ("removed", "-- old"),
        ("added", "++ new"),
        ("gap", "@@ def g():"),
        ("removed", "a"),
    ]


def test_a_unified_diff_is_read_too():
    patch = "diff --git a/a.py b/a.py\nindex 1..2\n--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-a\n+b\n"
    assert rows(diff.render_patch(patch, "")) == [
        ("file", "a.py"),
        ("gap", "@@ -1 +1 @@"),
        ("removed", "a"),
        ("added", "b"),
    ]


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ("a", "a\n", "The last newline was added"),
        ("a\n", "a", "The last newline was removed"),
        ("a\r\nb", "a\nb", "Only the line endings changed"),
    ],
)
def test_a_change_to_line_ends_is_put_in_words(before, after, words):
    assert found(diff.render_edit(before, after, "a.txt"), "gap") == [("", words)]
