import socket

from tests.support.server import DEADLINE

IMPATIENT = "import runfall.api.server; runfall.api.server.REQUEST_SECONDS = 1"
HALF_A_REQUEST = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"


def test_a_connection_that_finishes_no_request_is_closed_and_a_subscriber_is_not(homes, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(IMPATIENT)
    with homes.server(env={"PYTHONPATH": str(tmp_path)}) as server, server.subscribe() as subscriber:
        silent, slow, later = (
            socket.create_connection(("127.0.0.1", server.port), DEADLINE) for _ in range(3)
        )
        with silent, slow, later:
            slow.sendall(HALF_A_REQUEST)
            later.sendall(HALF_A_REQUEST + b"\r\n")
            later.recv(1)
            later.sendall(HALF_A_REQUEST)
            assert (silent.recv(1), slow.recv(1)) == (b"", b"")
            assert later.makefile("rb").read().endswith(b'{"ok":true}')
        homes.turn("work")
        subscriber.until(lambda: subscriber.rows["sessions"])
