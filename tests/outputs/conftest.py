import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Inbox(ThreadingHTTPServer):
    """Takes POSTs on loopback. It keeps those that it answers with 200."""

    status = 200
    answer = b""
    answer_headers = ()
    tries = 0
    before_answering = staticmethod(lambda: None)

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.posts = []


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["Content-Length"])), self.server.status
        self.server.before_answering()
        if status == 200:
            self.server.posts.append((self.path, self.headers, body))
        self.server.tries += 1
        self.send_response(status)
        for name, value in (*self.server.answer_headers, ("Content-Length", len(self.server.answer))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(self.server.answer)

    def log_message(self, *_):
        pass


@pytest.fixture
def inbox():
    with Inbox() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()
