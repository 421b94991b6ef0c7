"""A real nginx on loopback, in front of a server."""

import shutil
import socket
from pathlib import Path

from tests.support.broker import Daemon

HOST = "proxy_set_header Host $http_host;"
UPGRADE = 'proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection "upgrade";'

_CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr notice;
events {{}}
http {{
  access_log off;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp;
  scgi_temp_path temp;
  server {{
    listen 127.0.0.1:{port};
    location {prefix} {{ proxy_pass {upstream}/; proxy_http_version 1.1; {directives} }}
  }}
}}
"""


class Proxy(Daemon):
    """Serves `server` under `prefix`, which it strips."""

    def __init__(self, folder, server, *directives, prefix="/"):
        super().__init__(folder, "nginx")
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}{prefix}"
        self._config = Path(folder) / "nginx.conf"
        self._config.write_text(
            _CONFIG.format(port=port, prefix=prefix, upstream=server.url, directives=" ".join(directives))
        )

    def start(self):
        program = shutil.which("nginx")
        assert program, "nginx is not on PATH: install it"
        command = [program, "-e", "stderr", "-p", self._config.parent, "-c", self._config]
        return self._launch(command, "event method")
