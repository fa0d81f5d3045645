"""A server whose last reply never ends."""

import contextlib
import socketserver
import threading
from collections.abc import Sequence
from typing import Self

from .ports import free_port


class Flood(socketserver.ThreadingTCPServer):
    """Sends `replies` in turn, each after the client has spoken, and then `repeated` for ever."""

    daemon_threads = allow_reuse_address = True

    def __init__(self, replies: Sequence[bytes], repeated: bytes, speaks_first: bool) -> None:
        self.replies, self.repeated, self.speaks_first = replies, repeated, speaks_first
        self.port = free_port()
        super().__init__(("127.0.0.1", self.port), _Handler)

    def start(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(socketserver.BaseRequestHandler):
    server: Flood

    def handle(self) -> None:
        with contextlib.suppress(OSError):
            if not self.server.speaks_first:
                self.request.recv(65536)
            for reply in self.server.replies:
                self.request.sendall(reply)
                if self.server.speaks_first:
                    self.request.recv(65536)
            while True:
                self.request.sendall(self.server.repeated * 100)
