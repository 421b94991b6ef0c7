import pytest

from runfall.render import markdown
from tests.render.trees import elements, found, text_of


def test_lists_keep_their_nesting_their_first_number_and_their_boxes():
    tree = markdown.render("3. three\n   - [x] done\n   - [ ] **not** yet\n4. four")
    (ordered,) = elements(tree, "ol")
    assert ordered.value == "3"
    assert [text for _, text in found(list(elements(tree, "ul")), "li")] == ["☑ done", "☐ not yet"]
    assert found(tree, "strong") == [("", "not")]


def test_tables_keep_their_alignment():
    tree = markdown.render("| a | b |\n| --- | --: |\n| `x` | 2 |")
    assert found(tree, "th") == [("", "a"), ("right", "b")]
    assert found(tree, "td") == [("", "x"), ("right", "2")]


def test_fenced_code_is_highlighted_in_its_language():
    tree = markdown.render("```python title=x\ndef f():\n    return 'a'\n```")
    assert found(tree, "pre") == [("", "def f():\n    return 'a'")]
    assert {("keyword", "def"), ("function", "f"), ("string", "'a'")} <= set(found(tree, "span"))


def test_html_stays_text():
    html = "<script>alert(1)</script> <img src=x onerror=alert(1)>"
    (paragraph,) = markdown.render(html)
    assert paragraph.children == [html]


@pytest.mark.parametrize(
    "source",
    [
        "[a](javascript:alert(1))",
        "[a](JaVaScRiPt&colon;alert(1))",
        "<javascript:alert(1)>",
        "[a](data:image/png;base64,AAAA)",
        "[a](//example.com)",
        "[a](/api/status)",
        "[a](vscode://file/etc)",
        "![a](cart.png)",
    ],
)
def test_only_web_and_mail_addresses_become_links(source):
    assert found(markdown.render(source), "a") == []


def test_a_remote_image_is_a_link_to_it():
    tree = markdown.render("![chart](https://example.com/c.png)")
    assert found(tree, "a") == [("https://example.com/c.png", "Image: chart")]


def test_a_bare_address_is_a_link_without_the_punctuation_after_it():
    tree = markdown.render("See (https://example.com/a?b=1).")
    assert found(tree, "a") == [("https://example.com/a?b=1", "https://example.com/a?b=1")]
    assert text_of(tree) == "See (https://example.com/a?b=1)."


def test_an_attached_image_is_a_placeholder_with_type_and_size():
    assert found(markdown.render("Look:\n[image: image/png, 12345 bytes]"), "attachment") == [
        ("12345", "image/png")
    ]
