"""Accepts one certificate by its fingerprint, as a gateway's own certificate names no host to verify."""

import hashlib
import ssl
from typing import Any

from websockets.asyncio.client import ClientConnection

from runfall.agents.openclaw.gateway.failures import wrong_certificate


def pinned(fingerprint: str) -> dict[str, Any]:
    """The arguments that make `websockets.connect` accept only the certificate with this SHA-256."""

    class PinnedConnection(ClientConnection):
        async def handshake(self, *args: Any, **kwargs: Any) -> None:
            # This comes before the HTTP request, which may hold a proxy's credentials.
            certificate = self.transport.get_extra_info("ssl_object").getpeercert(binary_form=True)
            if (found := hashlib.sha256(certificate or b"").hexdigest()) != fingerprint:
                raise wrong_certificate(found)
            await super().handshake(*args, **kwargs)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return {"ssl": context, "create_connection": PinnedConnection}
