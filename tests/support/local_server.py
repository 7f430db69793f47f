"""A web server on this machine, for the tests of downloads."""

import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace


@contextmanager
def serve_locally(monkeypatch):
    """Serve `.pages` (path to bytes) at `.url`, and record `.requests`. Other hosts cannot be resolved."""
    site = SimpleNamespace(pages={}, requests=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.requests.append(self.path)
            self.send_response(200 if self.path in site.pages else 404)
            self.end_headers()
            self.wfile.write(site.pages.get(self.path, b""))

        def log_message(self, *arguments):
            pass

    resolve = socket.getaddrinfo

    def resolve_loopback_only(host, *arguments, **keywords):
        assert host == "127.0.0.1", f"the test tried to reach {host}"
        return resolve(host, *arguments, **keywords)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback_only)
    monkeypatch.setenv("no_proxy", "*")
    with HTTPServer(("127.0.0.1", 0), Handler) as server, socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        site.url = f"http://127.0.0.1:{server.server_port}"
        site.dead_url = f"http://127.0.0.1:{closed_socket.getsockname()[1]}"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield site
        finally:
            server.shutdown()
            thread.join()
