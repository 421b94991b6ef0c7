import datetime
import hashlib
import ipaddress
import logging
import os
import re
import ssl
import subprocess

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from runfall.agents.openclaw import open_gateway
from runfall.agents.openclaw.gateway.handshake import KEY_FILE
from runfall.agents.openclaw.gateway.timeouts import Timeouts
from tests.agents.openclaw.gateway.watching import watching
from tests.support.gateway import TOKEN, Gateway, RefusalError
from tests.support.gateway_recording import unpack
from tests.support.pipeline import Pipeline
from tests.support.server import DEADLINE, runfall_command, scratch_environment, wait_for


@pytest.fixture
def gateway():
    with Gateway("2026.9.6-channel") as gateway:
        yield gateway


def complaint(pipeline):
    status = pipeline.state("error")
    return f"{status.detail} {status.fix}"


def test_one_private_key_signs_every_login_for_reading_only(gateway, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.WARNING, "websockets.server")
    caplog.handler.setLevel(logging.DEBUG)
    with watching(gateway, tmp_path) as pipeline:
        pipeline.state("ok")
        pipeline.restart().state("ok")
    first, second = gateway.asked("connect")
    assert (first["device"]["id"], first["scopes"]) == (second["device"]["id"], ["operator.read"])
    assert os.name == "nt" or (tmp_path / KEY_FILE).stat().st_mode & 0o777 == 0o600
    assert TOKEN not in caplog.text


def test_a_single_pass_makes_no_key_and_does_not_ask_to_approve_its_throwaway(gateway, tmp_path):
    gateway.refusals["connect"] = RefusalError("NOT_PAIRED", "pairing required", requestId="7f3a")
    with Pipeline(tmp_path, lambda: [open_gateway("default", gateway.url, TOKEN, tmp_path)]) as pipeline:
        (status,) = pipeline.drain().status()
    assert (status.state, "runfall serve" in status.fix) == ("error", True)
    assert not (tmp_path / KEY_FILE).exists()


def test_a_damaged_key_is_reported_and_kept(gateway, tmp_path):
    (tmp_path / KEY_FILE).write_text("torn")
    with watching(gateway, tmp_path) as pipeline:
        assert f"{tmp_path / KEY_FILE} is damaged. Delete it." in complaint(pipeline)
    assert (tmp_path / KEY_FILE).read_text() == "torn"


@pytest.mark.parametrize(("token", "cause"), [("wrong-token", "refused the token"), (None, "wants a token")])
def test_a_refused_token_says_where_to_find_the_right_one_and_storage_is_read(
    gateway, tmp_path, token, cause
):
    with watching(gateway, tmp_path / "data", unpack("2026.9.6-channel", tmp_path), token=token) as pipeline:
        assert re.search(f"{cause}.* gateway.auth.token from its openclaw.json", complaint(pipeline))
        pipeline.call("toolu_u3", "ok")


def test_a_token_that_the_gateway_quotes_is_not_passed_on(gateway, tmp_path):
    gateway.refusals["connect"] = RefusalError("ODD", f"I dislike {TOKEN}\x1b[2J")
    with watching(gateway, tmp_path) as pipeline:
        assert "I dislike ***\ufffd[2J" in complaint(pipeline)


@pytest.mark.parametrize(
    ("request_id", "command"), [("7f3a-b2", "approve 7f3a-b2"), ("1; reboot", "approve ID`.")]
)
def test_pairing_gives_the_command_and_goes_on_once_approved(gateway, tmp_path, request_id, command):
    gateway.refusals["connect"] = RefusalError("NOT_PAIRED", "pairing required", requestId=request_id)
    with watching(gateway, tmp_path) as pipeline:
        assert complaint(pipeline).endswith(f"openclaw devices {command}")
        gateway.refusals.clear()
        pipeline.state("ok")


@pytest.mark.parametrize("where", ["hello", "request"])
def test_a_login_that_grants_nothing_is_an_error(gateway, tmp_path, where):
    if where == "hello":
        gateway.hello["auth"]["scopes"] = []
    else:
        gateway.refusals["sessions.list"] = RefusalError("FORBIDDEN", "missing scope: operator.read")
    with watching(gateway, tmp_path) as pipeline:
        assert "without the operator.read scope" in complaint(pipeline)


def test_a_protocol_mismatch_names_both_sides(gateway, tmp_path):
    gateway.hello["protocol"] = 5
    with watching(gateway, tmp_path) as pipeline:
        assert "speaks protocol 5, and runfall 3 and 4. Upgrade" in complaint(pipeline)


def test_a_gateway_that_is_not_there_says_how_to_check(tmp_path):
    with Gateway("2026.9.6-channel") as gateway, watching(gateway, tmp_path) as pipeline:
        pipeline.state("ok")
        gateway.stop()
        wait_for(lambda: "cannot be reached" in complaint(pipeline))
        assert "openclaw gateway status" in complaint(pipeline)


def test_neither_a_redirect_nor_the_systems_proxy_takes_the_token_elsewhere(gateway, tmp_path, monkeypatch):
    visits = []

    def redirect(connection, _):
        visits.append(connection)
        response = connection.respond(302, "")
        response.headers["Location"] = gateway.url
        return response

    with Gateway("2026.9.6-channel", process_request=redirect) as detour:
        monkeypatch.setenv("ws_proxy", detour.url.replace("ws", "http"))
        monkeypatch.setenv("no_proxy", "")
        with watching(detour, tmp_path) as pipeline:
            assert "Redirects are not followed" in complaint(pipeline)
        assert (bool(visits), gateway.requests) == (True, [])
        with watching(gateway, tmp_path) as pipeline:
            pipeline.state("ok")


def self_signed(path):
    key, name = Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=gateway")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(draft.add_extension(address, critical=False).sign(key, None).public_bytes(pem) + secret)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context


def test_wss_wants_a_certificate_that_is_trusted(tmp_path, monkeypatch):
    with Gateway("2026.9.6-channel", ssl=self_signed(tmp_path / "own.pem")) as gateway:
        with watching(gateway, tmp_path) as pipeline:
            assert "SSL_CERT_FILE" in complaint(pipeline)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "own.pem"))
        with watching(gateway, tmp_path) as pipeline:
            pipeline.state("ok")


def test_a_pinned_certificate_is_the_only_one_accepted_whatever_name_it_has(tmp_path):
    visits = []
    with Gateway(
        "2026.9.6-channel", ssl=self_signed(tmp_path / "own.pem"), process_request=lambda *_: visits.append(1)
    ) as gateway:
        certificate = x509.load_pem_x509_certificate((tmp_path / "own.pem").read_bytes())
        digest = hashlib.sha256(certificate.public_bytes(serialization.Encoding.DER)).digest()
        url = gateway.url.replace("127.0.0.1", "localhost")
        with watching(gateway, tmp_path, url=f"{url}#fingerprint={'0' * 64}") as pipeline:
            assert f"not the pinned one: its fingerprint is {digest.hex()}" in complaint(pipeline)
        assert visits == []
        with watching(
            gateway, tmp_path, url=f"{url}#fingerprint=SHA256:{digest.hex(':').upper()}"
        ) as pipeline:
            pipeline.state("ok")


@pytest.mark.parametrize(
    "url", ["wss://den#fingerprint=", "wss://den#fingerprint=ab", f"ws://den#fingerprint={'0' * 64}"]
)
def test_a_fingerprint_that_could_pin_nothing_is_refused(url, tmp_path):
    with pytest.raises(ValueError, match="#fingerprint="):
        open_gateway("default", url, TOKEN, tmp_path)


def export_errors(folder, *arguments, **variables):
    command, environment = runfall_command("export", *arguments), scratch_environment(folder, **variables)
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=DEADLINE).stderr


@pytest.mark.parametrize(
    ("suffix", "arguments", "variables", "setting"),
    [
        ("", [], {"RUNFALL_GATEWAY_TOKEN": "wrong"}, "RUNFALL_GATEWAY_TOKEN"),
        ("", ["--gateway-token", "wrong"], {}, "--gateway-token"),
        ("#token=wrong", [], {}, "the gateway's URL"),
    ],
)
def test_the_advice_names_the_setting_that_is_in_use(
    gateway, tmp_path, suffix, arguments, variables, setting
):
    said = export_errors(
        tmp_path, "--gateway", gateway.url + suffix, *arguments, OPENCLAW_GATEWAY_TOKEN=TOKEN, **variables
    )
    assert f"In {setting}, replace it" in said


def test_a_password_is_sent_whole_and_is_called_a_password(gateway, tmp_path):
    gateway.secret_field = "password"
    said = export_errors(tmp_path, "--gateway", f"den={gateway.url}", OPENCLAW_GATEWAY_PASSWORD="two a=words")
    assert "refused the password. In OPENCLAW_GATEWAY_PASSWORD" in said
    assert gateway.asked("connect")[0]["auth"]["password"] == "two a=words"
    with watching(gateway, tmp_path, token=None, url=f"{gateway.url}#password={TOKEN}") as pipeline:
        pipeline.state("ok")


def test_a_lock_out_is_not_blamed_on_the_token(gateway, tmp_path):
    gateway.refusals["connect"] = RefusalError(
        "INVALID_REQUEST", "unauthorized: too many failed authentication attempts"
    )
    with watching(gateway, tmp_path) as pipeline:
        assert "locked this address out" in complaint(pipeline)


def test_retries_are_jittered_and_slow_down_to_a_limit():
    timeouts = Timeouts()
    first, backoff = [timeouts.retry_delay(timeouts.backoff(), 0) for _ in range(20)], timeouts.backoff()
    late = [timeouts.retry_delay(backoff, 0) for _ in range(10_000)][-20:]
    assert max(first) <= timeouts.first_retry < min(late) < max(late) <= timeouts.longest_retry
    assert timeouts.retry_delay(timeouts.backoff(), 30) >= 30
