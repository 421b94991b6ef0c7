"""Turns a gateway's errors into a cause and a fix."""

import re
import ssl

from websockets.exceptions import ConnectionClosed, InvalidHandshake
from websockets.frames import CloseCode

from runfall.agents.fields import Json, as_dict, as_text
from runfall.agents.openclaw.gateway.address import Address
from runfall.health import ProblemError
from runfall.source import Problem
from runfall.tail.records import MAX_RECORD_BYTES

_REQUEST_ID = re.compile(r"\w[\w-]{0,79}")  # it goes into a command that a person will paste
_PAIRING_SECONDS = 5
_REFUSED_SECONDS = 30  # a gateway locks out a client that fails to log in ten times in a minute


class GatewayError(ProblemError):
    """`pause` is the least number of seconds before a retry. It is set where only a person can help."""

    def __init__(self, cause: str, fix: str, pause: float = 0, *, transient: bool = False) -> None:
        super().__init__(cause, fix, transient=transient)
        self.pause = pause


class RequestError(GatewayError):
    """The gateway answered a request with an error."""

    def __init__(self, method: str, error: Json) -> None:
        self.error = error
        self.said = as_text(error.get("message")) or "no reason given"
        super().__init__(f"The gateway refused {method}: {self.said}.", "Look in its log: `openclaw logs`.")


def explain_refusal(refused: RequestError, address: Address, *, keeps_key: bool) -> GatewayError:
    """Explain a refused `connect`. The gateway of 2026.2 gives only a message, with no `details.code`."""
    code, details, said = refused.error.get("code"), as_dict(refused.error.get("details")), refused.said
    reason = f"{as_text(details.get('code'))} {said}".lower()
    if code == "UNAVAILABLE":
        return GatewayError("The gateway is still starting.", "Wait a moment.", transient=True)
    if code == "NOT_PAIRED":
        request = as_text(details.get("requestId"))
        fix = f"On the gateway's machine, run: openclaw devices approve {request}"
        if not _REQUEST_ID.fullmatch(request):
            fix = "On the gateway's machine, run `openclaw devices list`, then `openclaw devices approve ID`."
        if not keeps_key:
            fix = "Run `runfall serve --gateway URL` once: it makes a lasting key and says how to approve it."
        return GatewayError("The gateway wants this device approved.", fix, _PAIRING_SECONDS)
    if "expectedProtocol" in details or "protocol" in reason:
        cause = f"The gateway speaks protocol {details.get('expectedProtocol', '?')}, and runfall 3 and 4."
        return GatewayError(cause, "Upgrade whichever of the two is older.", _REFUSED_SECONDS)
    if "rate_limited" in reason or "too many failed" in reason:
        fix = "Wait a few minutes, and stop any client on this machine that has a wrong token or password."
        return GatewayError(
            "The gateway has locked this address out after failed logins.", fix, _REFUSED_SECONDS
        )
    if any(sign in reason for sign in ("unauthorized", "auth_token", "password")):
        return _wrong_secret("password" if "password" in reason else "token", address)
    return GatewayError(refused.cause, refused.fix, _REFUSED_SECONDS)


def _wrong_secret(kind: str, address: Address) -> GatewayError:
    value = f"gateway.auth.{kind} from its openclaw.json"
    if address.token:
        cause, fix = (
            f"The gateway refused the {kind}.",
            f"In {address.token_setting}, replace it with {value}.",
        )
    else:
        cause, fix = f"The gateway wants a {kind}.", f"Set {address.token_setting} to {value}."
    return GatewayError(cause, fix, _REFUSED_SECONDS)


def wrong_certificate(fingerprint: str) -> GatewayError:
    return GatewayError(
        f"The gateway's certificate is not the pinned one: its fingerprint is {fingerprint}.",
        "If the gateway's own machine shows that fingerprint, put it after #fingerprint= in the URL.",
        _REFUSED_SECONDS,
    )


def missing_scope() -> GatewayError:
    return GatewayError(
        "The gateway let runfall in without the operator.read scope.",
        "On its machine, run `openclaw devices list` and approve this device for that scope.",
        _REFUSED_SECONDS,
    )


def explain_oversize(error: Exception) -> Problem | None:
    """Explain a connection that closed on an oversize frame. This stays reported after reconnecting."""
    if isinstance(error, ConnectionClosed) and error.sent and error.sent.code == CloseCode.MESSAGE_TOO_BIG:
        cause = f"A frame was larger than {MAX_RECORD_BYTES // 2**20} MB, so runfall connected again."
        return Problem(where="the gateway's frames", cause=cause, fix="History fills in what it said.")
    return None


def explain(error: Exception) -> GatewayError:
    if isinstance(error, RequestError) and error.said.startswith("missing scope"):
        return missing_scope()
    if isinstance(error, GatewayError):
        return error
    said = str(error) or type(error).__name__
    if isinstance(error, ssl.SSLCertVerificationError):
        fix = (
            "If the gateway made it itself, add #fingerprint= and the certificate's SHA-256 to the URL."
            " Otherwise use the name on it, or point SSL_CERT_FILE at the authority that signed it."
        )
        return GatewayError(
            f"The gateway's certificate is not trusted: {error.verify_message}.", fix, _REFUSED_SECONDS
        )
    if isinstance(error, ConnectionClosed):
        return GatewayError(
            f"The connection was lost ({said}).", "If it does not come back, run `openclaw gateway status`."
        )
    if isinstance(error, InvalidHandshake):
        fix = "Check the URL (ws or wss), and that a proxy passes WebSockets. Redirects are not followed."
        return GatewayError(f"No gateway answers there ({said}).", fix)
    if isinstance(error, OSError):
        fix = "Check the URL, and that the gateway runs: `openclaw gateway status`."
        return GatewayError(f"The gateway cannot be reached ({said}).", fix)
    return GatewayError(
        f"runfall did not understand the gateway ({said}).", "Upgrade runfall, or report this."
    )
