import pytest

from runfall.agents.copilot.workspace import name_in


@pytest.mark.parametrize(
    ("value", "name"),
    [
        ("Fix the cart", "Fix the cart"),
        ("'Shop: it''s checked'", "Shop: it's checked"),
        (r'"Say \"hi\": now"', 'Say "hi": now'),
        (r'"An escape \e that JSON lacks"', r"An escape \e that JSON lacks"),
        ("|-\n  First line\n  Second line", "First line"),
    ],
)
def test_a_name_is_read_in_each_of_yamls_styles(value, name):
    assert name_in(f"client_name: github/cli\nname: {value}\nuser_named: true\n") == name


def test_a_session_may_have_no_name():
    assert name_in("client_name: github/cli\nuser_named: false\n") == ""
