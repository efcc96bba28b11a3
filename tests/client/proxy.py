"""An HTTP proxy on loopback that notes where it is asked to go, and goes nowhere."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@pytest.fixture(params=["http_proxy", "https_proxy", "grpc_proxy"])
def asked_of_the_proxy(request, monkeypatch):
    """Sets one proxy variable, for this process and its children."""
    asked = []

    class Refuse(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            asked.append(self.path)
            self.send_error(502)

    with ThreadingHTTPServer(("127.0.0.1", 0), Refuse) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        for name in "http_proxy", "https_proxy", "grpc_proxy", "no_proxy", "no_grpc_proxy":
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv(request.param, f"http://127.0.0.1:{proxy.server_port}")
        yield asked
        proxy.shutdown()
