"""Visitors of the web server."""

import select
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack

import pytest

from harness import free_port, wait_until
from harness.history import load_history
from harness.web import fetch, login

START = b"GET /health HTTP/1.1\r\nHost: localhost\r\n"
TREND = "/api/devices/PLC/trend?tags=mold_temp"


@pytest.fixture
def connect(agent):
    with ExitStack() as opened:
        address = "127.0.0.1", agent.web_port
        yield lambda: opened.enter_context(socket.create_connection(address, timeout=60))


def serve(agent, **sections):
    press = {"id": "PLC", "profile": "injection-moulding", "link": f"tcp://127.0.0.1:{free_port()}"}
    agent.start({"devices": [press], **sections})
    agent.wait_for_log("the page is at")


def is_closed(client):
    try:
        return client.recv(12) in (b"", b"HTTP/1.1 408")
    except ConnectionError:
        return True


def test_a_request_past_a_limit_is_refused(agent):
    serve(agent)
    assert fetch(agent, "/api/alarms/shelve", body="x" * 20_000).status == 413
    assert fetch(agent, "/api/log?" + "x" * 20_000).status in (414, 431)
    assert "up to 8" in fetch(agent, TREND + ",mold_temp" * 8).json()["error"]
    assert "2 to 2000" in fetch(agent, TREND + "&points=2001").json()["error"]
    assert fetch(agent, TREND).status == 200


def test_the_newest_64_connections_are_served(agent, connect):
    serve(agent)
    clients = [connect() for _ in range(500)]
    assert is_closed(clients[-65])
    for client in clients[-64:]:
        client.sendall(START + b"\r\n")
        assert not is_closed(client)
    assert all(map(is_closed, clients[:-65]))


def test_wrong_passwords_come_four_a_second_on_any_number_of_connections(agent):
    serve(agent, web={"password": "right"})
    began = time.monotonic()
    with ThreadPoolExecutor(13) as visitors:
        replies = list(visitors.map(lambda n: fetch(agent, "/api/log", login(n)), range(13)))
    assert time.monotonic() - began >= 3
    assert {reply.status for reply in replies} == {401}
    assert fetch(agent, "/api/log", login("right")).status == 200


POST = b"POST /api/alarms/shelve HTTP/1.1\r\nContent-Type: application/json\r\n"


@pytest.mark.parametrize(
    "start_of_request",
    [
        pytest.param(START + b"Cookie: ", id="headers"),
        pytest.param(POST + b"Content-Length: 9999\r\n\r\n", id="body", marks=pytest.mark.slow),
    ],
)
def test_a_request_that_comes_byte_by_byte_is_ended(agent, connect, start_of_request):
    serve(agent)
    client = connect()
    client.sendall(start_of_request)

    def is_answered():
        assert fetch(agent, "/api/log").status == 200
        return select.select([client], [], [], 0)[0] or client.sendall(b" ")

    wait_until(is_answered)
    assert is_closed(client)


def test_history_is_read_for_one_visitor_at_a_time_and_for_ten_seconds(agent):
    """A frozen agent overruns in every read that has begun, however quick the machine is."""
    now = int(time.time()) * 1000
    readings = [f"PLC,{now - 100_000 + n},{n}" for n in range(100_000)]
    load_history(agent.store_dir, "\n".join(["device,ms,mold_temp", *readings]))
    serve(agent)

    def refusals():
        with ThreadPoolExecutor(8) as visitors:
            asked = [visitors.submit(fetch, agent, TREND) for _ in range(8)]
            next(as_completed(asked))
            agent.process.send_signal(signal.SIGSTOP)
            time.sleep(10.1)
            agent.process.send_signal(signal.SIGCONT)
        return [it.result() for it in asked if it.result().status != 200]

    [refusal] = wait_until(refusals)
    assert "cannot be read in 10 s" in refusal.json()["error"]
