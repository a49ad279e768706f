"""The task API's client, against a server that gives scripted answers."""

from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from types import SimpleNamespace

import pytest

from tradewind.sdk.client import Client

ANSWER = b'HTTP/1.1 200 OK\r\nContent-Length: 14\r\n\r\n{"value": "a"}'
CHUNKED = b'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n9\r\n{"value":\r\n4\r\n"a"}\r\n0\r\n\r\n'
NO_LEADER = b'HTTP/1.1 503 Service Unavailable\r\n\r\n{"detail": "no leader"}'


@pytest.fixture
def ask(tmp_path, monkeypatch):
    plain = SimpleNamespace(wrap_socket=lambda socket, server_hostname: socket)  # the cluster tier covers TLS
    monkeypatch.setattr("tradewind.sdk.client.tls_context", lambda authority: plain)

    def ask(*answers):
        pending = list(answers)

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.rfile.read(int(self.headers["Content-Length"]))
                self.wfile.write(pending.pop(0))

        (tmp_path / "token").write_text("token")
        with HTTPServer(("127.0.0.1", 0), Handler) as server:
            Thread(target=server.serve_forever, args=(0.01,)).start()
            try:
                return Client(f"127.0.0.1:{server.server_port}", str(tmp_path / "token")).variable("key")
            finally:
                server.shutdown()

    return ask


@pytest.mark.parametrize("answer", [ANSWER, CHUNKED])
def test_a_request_is_repeated_until_a_leader_answers(ask, answer):
    assert ask(NO_LEADER, NO_LEADER, answer) == "a"


@pytest.mark.parametrize("answer", [b"", ANSWER[:-3], b"not HTTP\r\n"])
def test_a_broken_answer_counts_as_none(ask, answer):
    assert ask(answer, ANSWER) == "a"
