import pytest

from runfall.agents.openclaw.gateway.address import parse_address


@pytest.mark.parametrize(
    ("given", "shown", "url", "token"),
    [
        ("ws://claw:18789", "ws://claw:18789", "ws://claw:18789", None),
        ("ws://claw/#token=hush", "ws://claw/", "ws://claw/", "hush"),
        (
            "wss://me:hush@claw/x?token=hush&key=hush",
            "wss://claw/x",
            "wss://me:hush@claw/x?key=hush",
            "hush",
        ),
    ],
)
def test_secrets_in_a_url_are_used_and_never_shown(given, shown, url, token):
    address = parse_address(given, None)
    assert (address.shown, address.url, address.token) == (shown, url, token)
    assert "hush" not in repr(address) + address.censor(f"cannot open {given}")


def test_a_urls_own_token_beats_one_that_may_be_for_another_gateway():
    assert parse_address("wss://lab/#token=own", "shared").token == "own"
    assert parse_address("wss://lab/", "shared").token == "shared"


@pytest.mark.parametrize("given", ["ftp://claw?token=hush", "ws://", "ws://claw:hush", "ws://[hush"])
def test_a_bad_url_is_refused_without_being_quoted(given):
    with pytest.raises(ValueError, match="looks like") as refusal:
        parse_address(given, None)
    assert "hush" not in str(refusal.value)
