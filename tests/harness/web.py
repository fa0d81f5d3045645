"""Requests to the agent's web server."""

import base64
import http.client
import json
import ssl
from collections.abc import Mapping
from typing import Any, NamedTuple

from .agent import Agent
from .waiting import wait_until


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


def login(password: object) -> dict[str, str]:
    return {"Authorization": "Basic " + base64.b64encode(f"operator:{password}".encode()).decode()}


def fetch(
    agent: Agent,
    path: str,
    headers: Mapping[str, str] | None = None,
    body: Any = None,
    tls: ssl.SSLContext | None = None,
) -> Reply:
    """GET, or POST if there is a `body`, which is sent as JSON. Waits for the port to open."""

    def ask() -> Reply | None:
        connection = (
            http.client.HTTPSConnection("127.0.0.1", agent.web_port, timeout=60, context=tls)
            if tls
            else http.client.HTTPConnection("127.0.0.1", agent.web_port, timeout=60)
        )
        try:
            if body is None:
                connection.request("GET", path, headers=headers or {})
            else:
                sent = {"Content-Type": "application/json", **(headers or {})}
                connection.request("POST", path, json.dumps(body), sent)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        except ConnectionError:
            return None
        finally:
            connection.close()

    return wait_until(ask, f"an answer for {path}")
