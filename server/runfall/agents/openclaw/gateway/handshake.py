"""This installation's device key, and the signed request that opens a connection."""

import base64
import hashlib
import sys
import threading
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from runfall import __version__
from runfall.agents.fields import Json
from runfall.agents.openclaw.gateway.failures import GatewayError
from runfall.files import write_private

KEY_FILE = "openclaw-device.key"
SCOPE = "operator.read"

_CLIENT = "cli"  # the gateway takes ids and modes from closed lists
_ROLE = "operator"
_RETRY_SECONDS = 10
_creating = threading.Lock()  # each gateway has a thread, and they share the key


def device_key(data_dir: Path, *, create: bool) -> Ed25519PrivateKey | None:
    """Load or create the one device key. It is kept, as a gateway remembers every key that it has seen."""
    path = data_dir / KEY_FILE
    try:
        with _creating:
            if not path.exists():
                if not create:
                    return None
                write_private(path, f"{Ed25519PrivateKey.generate().private_bytes_raw().hex()}\n".encode())
        return Ed25519PrivateKey.from_private_bytes(bytes.fromhex(path.read_text("ascii")))
    except OSError as error:
        cause, fix = f"cannot be used: {error.strerror}", "Check the folder's permissions and free space."
    except ValueError:
        cause, fix = "is damaged", "Delete it. A gateway on another machine must then approve the new one."
    raise GatewayError(f"The device key {path} {cause}.", fix, _RETRY_SECONDS)


def connect_params(key: Ed25519PrivateKey, token: str | None, nonce: str, signed_at: int) -> Json:
    """Build the signed login. `signed_at` is the challenge's time, so the two clocks need not agree."""
    public = key.public_key().public_bytes_raw()
    device_id = hashlib.sha256(public).hexdigest()
    claim = "|".join(("v2", device_id, _CLIENT, _CLIENT, _ROLE, SCOPE, str(signed_at), token or "", nonce))
    return {
        "minProtocol": 3,
        "maxProtocol": 4,
        "role": _ROLE,
        "scopes": [SCOPE],
        "caps": ["tool-events"],
        # Older gateways look only in the field of their own mode.
        "auth": {"token": token, "password": token} if token else {},
        "client": {
            "id": _CLIENT,
            "mode": _CLIENT,
            "displayName": "runfall",  # a gateway prunes older local devices of the same id and name
            "version": __version__,
            "platform": sys.platform,
        },
        "device": {
            "id": device_id,
            "publicKey": _base64url(public),
            "signature": _base64url(key.sign(claim.encode())),
            "signedAt": signed_at,
            "nonce": nonce,
        },
    }


def _base64url(raw: bytes) -> str:
    return base64.urlsafe_b64encode(raw).rstrip(b"=").decode()
