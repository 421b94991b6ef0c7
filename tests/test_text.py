import pytest

from runfall.text import printable_line


def test_line_breaks_become_spaces_and_other_controls_leave_a_mark():
    assert printable_line("a\r\nb\u2028c\x1b[2J\x9b\u202e\udce9") == "a  b c\ufffd[2J\ufffd\ufffd\ufffd"


@pytest.mark.parametrize("text", ["Ärger 日本語", "👩\u200d💻", "می\u200cشود"])
def test_writing_in_any_script_stays_as_it_is(text):
    assert printable_line(text) == text
