"""Logging in to a real broker in each of the ways that NATS has."""

import base64
import datetime
import ipaddress
import json
import os
from contextlib import contextmanager
from pathlib import Path

import msgspec
import nkeys
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from runfall.relay.address import Address, tls_context, urls_in
from runfall.relay.source import RelaySource
from tests.support.broker import Broker, Forwarder
from tests.support.pipeline import Pipeline
from tests.support.server import Server, wait_for


@pytest.fixture
def status_with(tmp_path, caplog):
    def status(url, **login):
        source = RelaySource(Address(urls=urls_in(url), **login), "desk")
        with Pipeline(tmp_path / "desk", lambda: [source]) as pipeline:
            (status,) = pipeline.drain().status()
        assert "SECRET" not in caplog.text + msgspec.json.encode(status).decode()
        return status

    return status


def with_login(broker, login):
    return broker.url.replace("//", f"//{login}@")


@pytest.mark.parametrize(
    ("config", "login"),
    [('user: ann, password: "SECRET/@"', "ann:SECRET%2F%40"), ("token: SECRET", "SECRET")],
)
def test_a_password_or_a_token_in_the_url(tmp_path, status_with, config, login):
    with Broker(tmp_path, f"authorization {{ {config} }}") as broker:
        assert status_with(with_login(broker, login)).state == "ok"
        refused = status_with(with_login(broker, f"{login}x"))
    assert (refused.state, refused.detail) == ("error", "NATS refused the login.")


def test_the_commands_never_show_a_password(tmp_path):
    with Broker(tmp_path, "authorization { user: ann, password: other }") as broker:
        url = with_login(broker, "ann:SECRET")
        with (
            Forwarder(tmp_path, url, "laptop") as laptop,
            Server(tmp_path, env={"RUNFALL_NATS": url}) as desk,
        ):
            laptop.wait_to_print("NATS refused the login.")
            wait_for(lambda: "NATS refused the login." in desk.request("/api/status").text)
            assert "SECRET" not in laptop.output + desk.output + desk.request("/api/status").text


def test_a_broker_without_jetstream_says_so(tmp_path, status_with):
    with Broker(tmp_path, jetstream=False) as broker:
        assert "-js" in status_with(broker.url).fix


def test_the_compose_profile_lets_a_forwarder_send_but_not_read(tmp_path, status_with):
    config = (Path(__file__).parents[2] / "docker/nats.conf").read_text()
    with Broker(tmp_path, config, FORWARDER_PASSWORD='"1SECRET"', DASHBOARD_PASSWORD='"2SECRET"') as broker:
        assert status_with(broker.url).detail == "NATS refused the login."
        assert "denies" in status_with(with_login(broker, "forwarder:1SECRET")).detail
        with (
            Forwarder(tmp_path, with_login(broker, "forwarder:1SECRET"), "laptop") as laptop,
            Server(tmp_path, "--nats", with_login(broker, "dashboard:2SECRET")) as desk,
        ):
            for nth in (1, 2):
                laptop.writer().prompt("Hello")
                wait_for(lambda nth=nth: len(desk.get("/api/sessions", state="working")["sessions"]) == nth)
            assert "denies" not in laptop.output + desk.output


def new_key(prefix):
    return nkeys.from_seed(bytearray(nkeys.encode_seed(os.urandom(32), prefix)))


def test_an_nkey(tmp_path, status_with):
    user, seed = new_key(nkeys.PREFIX_BYTE_USER), tmp_path / "user.nk"
    with Broker(tmp_path, f"authorization {{ users: [{{ nkey: {user.public_key.decode()} }}] }}") as broker:
        seed.write_bytes(user.seed + b"\n")
        assert status_with(broker.url, nkey=seed).state == "ok"
        seed.write_text("SECRET, but no seed")
        assert "--nats-nkey" in status_with(broker.url, nkey=seed).fix


def jwt(issuer, subject, kind, **claims):
    def encoded(content):
        return base64.urlsafe_b64encode(content).rstrip(b"=")

    names = {"iss": issuer.public_key.decode(), "sub": subject.public_key.decode()}
    parts = ({"typ": "JWT", "alg": "ed25519-nkey"}, {**names, "nats": {"type": kind, "version": 2, **claims}})
    signed = b".".join(encoded(json.dumps(part).encode()) for part in parts)
    return (signed + b"." + encoded(issuer.sign(signed))).decode()


def test_a_credentials_file(tmp_path, status_with):
    operator, user = new_key(nkeys.PREFIX_BYTE_OPERATOR), new_key(nkeys.PREFIX_BYTE_USER)
    account, system = new_key(nkeys.PREFIX_BYTE_ACCOUNT), new_key(nkeys.PREFIX_BYTE_ACCOUNT)
    free = dict.fromkeys(("subs", "data", "payload"), -1)
    limits = free | dict.fromkeys(("conn", "disk_storage", "mem_storage", "streams", "consumer"), -1)
    config = f"""
        operator: "{jwt(operator, operator, "operator")}"
        system_account: {system.public_key.decode()}
        resolver: MEMORY
        resolver_preload: {{
            {system.public_key.decode()}: "{jwt(operator, system, "account")}"
            {account.public_key.decode()}: "{jwt(operator, account, "account", limits=limits)}"
        }}
    """
    creds = tmp_path / "user.creds"
    blocks = {"NATS USER JWT": jwt(account, user, "user", **free), "USER NKEY SEED": user.seed.decode()}
    creds.write_text("".join(f"-----BEGIN {k}-----\n{v}\n------END {k}------\n\n" for k, v in blocks.items()))
    with Broker(tmp_path, config) as broker:
        assert status_with(broker.url, creds=creds).state == "ok"
        assert status_with(broker.url).detail == "NATS refused the login."


@contextmanager
def tls_broker(folder):
    """One self-signed certificate is the authority's, the server's and the client's."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=test"), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    pem, cert_file, key_file = serialization.Encoding.PEM, folder / "cert.pem", folder / "key.pem"
    cert_file.write_bytes(certificate.public_bytes(pem))
    key_file.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    config = (
        f"tls {{ cert_file: '{cert_file}', key_file: '{key_file}', ca_file: '{cert_file}', verify: true }}"
    )
    with Broker(folder, config) as broker:
        yield broker, cert_file, key_file


def test_tls_with_an_own_authority_and_a_client_certificate(tmp_path, status_with):
    with tls_broker(tmp_path) as (broker, cert, key):
        url = broker.url.replace("nats:", "tls:")
        assert status_with(url, tls=tls_context(cert, cert, key)).state == "ok"
        assert "--nats-cert" in status_with(url, tls=tls_context(cert, None, None)).fix
        assert "--nats-ca" in status_with(url).fix
    with pytest.raises(ValueError, match="PEM files"):
        tls_context(key, None, None)


def test_tls_is_never_given_up_for_plain_text(tmp_path, status_with):
    with Broker(tmp_path) as broker:
        assert (
            status_with(broker.url.replace("nats:", "tls:")).detail
            == "No TLS connection could be made to NATS."
        )
