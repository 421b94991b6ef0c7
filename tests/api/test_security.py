import json

import httpx
import pytest
from websockets.exceptions import ConnectionClosedError, InvalidStatus
from websockets.sync.client import connect

from runfall.api.access import Access
from tests.support.served import Served
from tests.support.server import wait_for

TOKEN = "open-sesame"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    access = Access(token=TOKEN, public_url="http://tools.example/runfall/")
    with Served(tmp_path_factory.mktemp("data"), access=access) as server:
        yield server


def handshake(server, path="/ws", headers=None):
    """The status, and the first frame or the refusal."""
    try:
        with connect(f"ws://127.0.0.1:{server.port}{path}", additional_headers=headers, proxy=None) as socket:
            return 101, json.loads(socket.recv())
    except InvalidStatus as refusal:
        return refusal.response.status_code, json.loads(refusal.response.body)


@pytest.mark.parametrize(
    "path", ["/", "/main.js", "/bundle.js", "/api/sessions", "/api/openapi.json", "/metrics", "/nothing"]
)
@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}, {"Cookie": f"runfall={TOKEN}"}])
def test_without_the_token_all_is_refused(guarded, path, headers):
    response = guarded.request(path, headers=headers)
    assert (response.status_code, response.json()["error"]["code"]) == (401, "unauthorized")


def test_health_needs_no_token(guarded):
    assert guarded.request("/healthz", headers={}).json() == {"ok": True}


def test_the_token_works_as_a_header_and_in_the_query(guarded):
    assert guarded.request("/api/sessions", headers=BEARER).status_code == 200
    assert guarded.request("/api/sessions", headers={}, token=TOKEN).status_code == 200
    assert guarded.request("/api/sessions", headers={}, token="wröng").status_code == 401
    assert handshake(guarded, headers=BEARER)[0] == 101
    assert handshake(guarded, f"/ws?token={TOKEN}")[0] == 101
    assert handshake(guarded)[0] == 401


@pytest.mark.parametrize("page", ["/", "/runfall/", "/runfall"])
def test_the_page_trades_the_token_for_a_cookie(guarded, page):
    with httpx.Client(trust_env=False, follow_redirects=True, verify=False) as browser:
        response = browser.get(f"{guarded.url}{page}?token={TOKEN}")
        assert (response.status_code, str(response.url)) == (200, f"{guarded.url}{page.rstrip('/')}/")
        cookie = response.history[-1].headers["set-cookie"]
        assert "HttpOnly" in cookie
        assert "SameSite=lax" in cookie
        assert TOKEN not in cookie
        assert browser.get(response.url.join("api/sessions")).status_code == 200
    assert handshake(guarded, headers={"Cookie": cookie.split(";")[0]})[0] == 101


def test_behind_https_the_cookie_is_secure(tmp_path):
    with Served(tmp_path, access=Access(token=TOKEN, public_url="https://tools.example/")) as server:
        assert "Secure" in server.request("/", headers={}, token=TOKEN).headers["set-cookie"]


@pytest.mark.parametrize("prefix", ["", "/runfall"])
def test_a_proxy_may_strip_the_prefix_or_keep_it(guarded, prefix):
    headers = BEARER | {"Origin": "http://tools.example"}
    for path in ("/", "/main.js", "/api/status"):
        assert guarded.request(prefix + path, headers=headers | {"Host": "tools.example"}).status_code == 200
    assert handshake(guarded, f"{prefix}/ws", headers)[1]["type"] == "snapshot"


@pytest.mark.parametrize(
    ("header", "code", "option"),
    [
        ({"Host": "other.example"}, "forbidden_host", "--allow-host"),
        ({"Origin": "http://other.example"}, "forbidden_origin", "--public-url"),
    ],
)
def test_a_foreign_site_is_refused_and_told_the_option(guarded, header, code, option):
    response = guarded.request("/api/sessions", headers=BEARER | header)
    assert (response.status_code, response.json()["error"]["code"]) == (403, code)
    assert option in response.json()["error"]["message"]


def test_a_foreign_origin_cannot_subscribe(served):
    status, body = handshake(served, headers={"Origin": "http://other.example"})
    assert (status, body["error"]["code"]) == (403, "forbidden_origin")
    assert handshake(served, headers={"Origin": served.url})[0] == 101


def test_the_page_has_a_strict_policy_and_is_never_served_stale(guarded):
    page, script = guarded.request("/"), guarded.request("/main.js")
    assert "require-trusted-types-for 'script'" in page.headers["content-security-policy"]
    assert "unsafe" not in page.headers["content-security-policy"]
    assert page.headers["cache-control"] == script.headers["cache-control"] == "no-cache"
    assert script.headers["content-type"].startswith("text/javascript")
    assert guarded.request("/api/sessions").headers["cache-control"] == "no-store"


def test_only_the_pages_own_files_are_served(guarded):
    assert guarded.request("/%2e%2e/examples/follow.mjs").status_code == 404
    assert guarded.request("/%00.js").status_code == 404


def test_requests_past_the_limits_are_refused(guarded):
    answers = [
        guarded.request("/api/sessions", native_id="x" * 9000),
        guarded.request("/api/sessions", headers=BEARER | {"X-Padding": "x" * 33_000}),
        httpx.post(f"{guarded.url}/api/sessions", content=b"x" * 9000, trust_env=False, verify=False),
    ]
    assert [answer.status_code for answer in answers] == [414, 431, 413]
    assert {answer.json()["error"]["code"] for answer in answers} == {"too_large"}


def test_a_subscriber_past_the_limit_is_refused_until_one_leaves(tmp_path):
    with Served(tmp_path, max_subscribers=1) as server:
        with server.subscribe():
            status, body = handshake(server)
        assert status == 503
        assert "--max-subscribers" in body["error"]["message"]
        wait_for(lambda: handshake(server)[0] == 101)


def test_a_client_that_sends_too_much_is_closed(guarded):
    with guarded.subscribe() as subscriber:
        subscriber.catch_up().socket.send("x" * 5000)
        with pytest.raises(ConnectionClosedError, match="1009"):
            subscriber.receive()


@pytest.mark.parametrize(("path", "status"), [("/ws?kinds=calls,cats", 400), ("/elsewhere", 404)])
def test_a_bad_subscription_is_refused_with_the_reason(guarded, path, status):
    refused_with, body = handshake(guarded, path, BEARER)
    assert refused_with == status
    assert path[-4:] in body["error"]["message"]


def test_a_browser_without_the_token_gets_a_form_that_keeps_its_query_as_text(guarded):
    response = guarded.request("/", headers={"Accept": "text/html"}, token="guess", q='"><b>')
    assert (response.status_code, response.headers["www-authenticate"]) == (401, 'Bearer realm="runfall"')
    assert 'name="q" value="&quot;&gt;&lt;b&gt;"' in response.text
    assert "guess" not in response.text


def test_a_browser_at_a_foreign_host_is_told_the_option_in_a_page(guarded):
    response = guarded.request("/", headers={"Accept": "text/html", "Host": "other.example"})
    assert (response.status_code, response.headers["content-type"]) == (403, "text/html; charset=utf-8")
    assert "--allow-host" in response.text


@pytest.mark.parametrize("spelling", ["a+b/c=", "a%2Bb%2Fc%3D"])
def test_a_token_with_a_plus_works_as_typed_and_encoded(tmp_path, spelling):
    with Served(tmp_path, access=Access(token="a+b/c=")) as server:
        assert server.request(f"/?token={spelling}", headers={}).status_code == 303
        assert handshake(server, f"/ws?token={spelling}")[0] == 101


@pytest.mark.parametrize("prefix", ["/monitor", "/api", "/css", "/ws"])
def test_a_prefix_may_be_one_of_our_own_paths(tmp_path, prefix):
    with Served(tmp_path, access=Access(public_url=f"http://tools.example{prefix}/")) as server:
        for kept in ("", prefix):
            for path in ("/", "/monitor/view.js", "/api/status", "/css/base.css"):
                assert server.request(kept + path).status_code == 200, kept + path
            assert handshake(server, f"{kept}/ws")[0] == 101
        assert server.request(f"{prefix}/%00.js").status_code == 404
