import pytest

from runfall.api.access import Access

LOCAL = Access()
PROXIED = Access(public_url="https://tools.example/runfall/", hosts=frozenset({"upstream"}))
OFF_LOOPBACK = Access(any_address=True)


@pytest.mark.parametrize(
    ("access", "host", "allowed"),
    [
        (LOCAL, "127.0.0.1:8417", True),
        (LOCAL, "LocalHost:9000", True),
        (LOCAL, "[::1]:8417", True),
        (LOCAL, "other.example", False),
        (LOCAL, "localhost.other.example", False),
        (LOCAL, "127.0.0.1.other.example", False),
        (LOCAL, "other.example@localhost", False),
        (LOCAL, "192.0.2.7", False),
        (LOCAL, "localhost:port", False),
        (LOCAL, "[", False),
        (LOCAL, "", False),
        (PROXIED, "tools.example", True),
        (PROXIED, "upstream:8417", True),
        (PROXIED, "sub.tools.example", False),
        (OFF_LOOPBACK, "192.0.2.7:8417", True),
        (OFF_LOOPBACK, "other.example", False),
    ],
)
def test_only_our_own_hosts_are_allowed(access, host, allowed):
    assert access.allows_host(host) is allowed


@pytest.mark.parametrize(
    ("access", "origin", "host", "allowed"),
    [
        (LOCAL, "http://127.0.0.1:8417", "127.0.0.1:8417", True),
        (LOCAL, "http://localhost:8417", "127.0.0.1:8417", True),
        (LOCAL, "http://127.0.0.1:3000", "127.0.0.1:8417", False),
        (LOCAL, "http://other.example:8417", "127.0.0.1:8417", False),
        (LOCAL, "null", "127.0.0.1:8417", False),
        (LOCAL, "", "127.0.0.1:8417", False),
        (PROXIED, "https://tools.example", "upstream:8417", True),
        (PROXIED, "https://tools.example:8443", "tools.example", False),
        (OFF_LOOPBACK, "http://192.0.2.7:8417", "192.0.2.7:8417", True),
        (OFF_LOOPBACK, "http://192.0.2.8:8417", "192.0.2.7:8417", False),
    ],
)
def test_only_our_own_page_is_an_allowed_origin(access, origin, host, allowed):
    assert access.allows_origin(origin, host) is allowed


def test_two_runfalls_on_one_host_keep_their_cookies_apart():
    one, other = Access(token="one"), Access(token="other")
    assert one.cookie_name != other.cookie_name
    assert one.is_cookie(one.cookie_value)
    assert not other.is_cookie(one.cookie_value)
