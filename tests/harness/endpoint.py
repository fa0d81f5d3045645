"""An HTTP server that answers as a test tells it to."""

import contextlib
import gzip
import json
import ssl
import threading
from collections.abc import Callable, Mapping
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple, Self

import requests

from .ports import free_port


class Call(NamedTuple):
    method: str
    path: str
    headers: Message
    body: bytes
    """Already unpacked, if it came as gzip."""

    def json(self) -> Any:
        return json.loads(self.body)


GZIPPED = {"Content-Encoding": "gzip"}


class Answer(NamedTuple):
    status: int = 200
    body: Any = b""
    """Anything but bytes is sent as JSON."""
    headers: Mapping[str, str] = {}


class Endpoint:
    """`answer` gets each call, and returns None to hang up. `calls` lists them all."""

    def __init__(
        self,
        answer: Callable[[Call], Answer | None] = lambda _: Answer(),
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self.answer = answer
        self.calls: list[Call] = []
        self.port = free_port()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self._tls = tls

    def start(self) -> Self:
        self._server = _Server(("127.0.0.1", self.port), _Handler)
        self._server.endpoint = self
        if self._tls:
            self._server.socket = self._tls.wrap_socket(
                self._server.socket, server_side=True, do_handshake_on_connect=False
            )
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


def forward(call: Call, server: str) -> Answer:
    """What a real server answers to the call."""
    headers = {"Content-Type": call.headers.get("Content-Type", "application/json")}
    url = server + call.path
    reply = requests.request(call.method, url, data=call.body, headers=headers, timeout=60)
    return Answer(reply.status_code, reply.content)


class _Server(ThreadingHTTPServer):
    endpoint: Endpoint


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        with contextlib.suppress(OSError):
            super().handle()

    def respond(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionResetError
        if self.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        call = Call(self.command, self.path, self.headers, body)
        self.server.endpoint.calls.append(call)
        answer = self.server.endpoint.answer(call)
        if answer is None:
            raise ConnectionResetError
        reply = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        self.send_response(answer.status)
        for name, value in {**answer.headers, "Content-Length": str(len(reply))}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = respond

    def log_message(self, format: str, *args: Any) -> None:
        pass
