import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runfall.render import code
from tests.render.trees import found, text_of


@pytest.mark.parametrize("name", ["python", "shop/cart.py", "C:\\shop\\cart.py"])
def test_the_language_follows_from_its_name_or_the_files(name):
    assert ("keyword", "import") in found(code.render("import os", name), "span")


def test_an_unknown_language_stays_plain():
    assert code.render("import os", "notes.unheard-of")[0].children == ["import os"]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text("ab \t\r\n\"'`#<>/*{}$\\é"), st.sampled_from(["bash", "python", "json", "console", "yaml"]))
def test_highlighting_never_changes_the_text(text, name):
    assert text_of(code.render(text, name)) == text.removesuffix("\n")


@pytest.mark.parametrize(
    ("result", "remark"),
    [
        ("     7→import os\n     8→\n\n<note>Mind it</note>", "<note>Mind it</note>"),
        ("7\timport os\n8\t", None),
        ("<file>\n00007| import os\n00008| \n\n(End of file)\n</file>", "(End of file)"),
        ("<path>a.py</path>\n<type>file</type>\n<content>\n7: import os\n8:\n</content>", None),
    ],
)
def test_line_numbers_and_remarks_are_kept_apart_from_a_files_content(result, remark):
    tree = code.render_listing(result, "a.py")
    assert found(tree, "line") == [("7", "import os"), ("8", "")]
    assert ("keyword", "import") in found(tree, "span")
    assert found(tree, "remark") == ([("", remark)] if remark else [])


def test_a_file_read_without_numbers_is_shown_whole():
    assert found(code.render_listing("a = 1\n2: b", "a.py"), "pre") == [("", "a = 1\n2: b")]
