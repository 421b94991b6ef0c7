import pytest

from runfall.render import terminal
from tests.render.trees import found, text_of


@pytest.mark.parametrize(
    ("codes", "styles"),
    [
        ("31", "red"),
        ("1;92", "green bold"),
        ("44;37", "white on-blue"),
        ("38;5;196", "red"),
        ("38:2::0:180:200", "cyan"),
        ("38;2;250;200;20;4", "yellow underline"),
        ("1;31;22", "red"),
    ],
)
def test_colours_become_styles_until_they_are_reset(codes, styles):
    tree = terminal.render(f"a \x1b[{codes}mb\x1b[m c")
    assert found(tree, "span") == [(styles, "b")]
    assert text_of(tree) == "a b c"


def test_other_escapes_are_dropped():
    text = "\x1b[2K\x1b[?25la\x1b]8;;https://example.com\x1b\\b\x1b]0;title\x07\x1b(Bc\x1b"
    assert text_of(terminal.render(text)) == "abc"


def test_a_progress_bar_shows_its_last_state():
    assert text_of(terminal.render("1%\r50%\r100%\r\ndone\r\n")) == "100%\ndone\n"


def test_an_image_is_a_placeholder():
    assert found(terminal.render("a\n[image: image/jpeg, 9 bytes]"), "attachment") == [("9", "image/jpeg")]
