import pytest

from runfall import patches
from runfall.paths import resolved


def test_lines_are_numbered_by_their_side():
    (file,) = patches.parse("--- a/x.py\n+++ b/x.py\n@@ -10,2 +20,3 @@\n a\n-b\n+c\n+d\n")
    assert (file.path, [line.number for line in file.lines]) == ("x.py", [None, 20, 11, 21, 22])


def test_a_hunk_without_numbers_has_none():
    (file,) = patches.parse("*** Begin Patch\n*** Update File: x\n@@ def f\n-a\n+b\n*** End Patch")
    assert {line.number for line in file.lines} == {None}


def test_changed_lines_that_look_like_a_header_are_lines():
    (file,) = patches.parse("--- x.sql\n+++ x.sql\n@@ -1,2 +1,2 @@\n--- old\n+++ new\n end\n")
    assert (file.path, file.count("added"), file.count("removed")) == ("x.sql", 1, 1)


def test_each_file_has_its_own_lines():
    text = "Index: a\n=====\n--- a\n+++ a\n@@ -1 +1 @@\n-x\n+y\n--- b\n+++ /dev/null\n@@ -1 +0,0 @@\n-z\n"
    assert [(file.path, file.verb, file.text) for file in patches.parse(text)] == [
        ("a", "", "@@ -1 +1 @@\n-x\n+y\n"),
        ("b", "deleted", "@@ -1 +0,0 @@\n-z\n"),
    ]


@pytest.mark.parametrize(
    ("path", "folder", "whole"),
    [
        ("./a/../b.py", "/shop", "/shop/b.py"),
        ("/etc/x", "/shop", "/etc/x"),
        ("src/b.py", "C:\\shop", "C:\\shop\\src\\b.py"),
        ("~/b.py", "/shop", "~/b.py"),
        ("b.py", None, "b.py"),
    ],
)
def test_a_path_is_resolved_by_the_rules_of_its_own_machine(path, folder, whole):
    assert resolved(path, folder) == whole
