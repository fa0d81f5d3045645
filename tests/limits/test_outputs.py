"""The replies of the servers that outputs send to."""

import pytest

from harness import Proxy, wait_until
from harness.endpoint import Answer, Endpoint
from harness.flood import Flood
from harness.inputs import reading_files
from harness.mail import MailServer
from harness.outputs import output_status, rejects, wait_for_failure

from . import MIB, cases


@pytest.mark.parametrize(
    ("output", "cause"), [("http", "answered 503"), ("elasticsearch", "larger than 64MiB")]
)
def test_an_output_holds_its_records_after_a_huge_reply(agent, start, output, cause):
    reply = Answer(503, b"x " * 33 * MIB)
    server = start(Endpoint(lambda _: reply))
    agent.write("in/a.csv", "n\n1\n")
    out = {"id": "out", "type": output, "url": server.url, "kinds": ["row"]}
    agent.start(reading_files() | {"outputs": [out]})
    wait_for_failure(agent, cause)
    assert not rejects(agent)


MAIL = {"type": "mail", "sender": "gateway@example.com", "to": "li@example.com"}
CHAT = {"type": "chat", "service": "slack"}
GREETING, HELLO, OK = b"220 mail\r\n", b"250 mail\r\n", b"250 OK\r\n"
TO_THE_END = [GREETING, HELLO, OK, OK, b"354 go on\r\n"]
REFUSAL = b"HTTP/1.1 503 Busy\r\n"

# The output, its server's ordinary replies, what that then repeats without end, and the cause.
FLOODS = {
    "mail greeting": (MAIL, [], b"x" * 1000, "too large"),
    "mail extensions": (MAIL, [GREETING], b"250-SIZE\r\n", "too large"),
    "mail refusal": (MAIL, [GREETING, HELLO, OK], b"550-no such user\r\n", "too large"),
    "mail receipt": (MAIL, TO_THE_END, b"250-queued\r\n", "too large"),
    "chat body": (CHAT, [REFUSAL + b"\r\n"], b"x " * 500, "answered 503"),
    "chat headers": (CHAT, [REFUSAL], b"x-more: x\r\n", "too large"),
    "chat interim replies": (CHAT, [], b"HTTP/1.1 102 Processing\r\n\r\n", "in time"),
}


def notify(agent, output, port):
    url = f"{'smtp' if output is MAIL else 'http'}://127.0.0.1:{port}"
    out = {"id": "out", "url": url, "kinds": ["row"], "throttle": "0s", **output}
    agent.write("in/a.csv", "n\n1\n")
    agent.start(reading_files() | {"outputs": [out | {"timeout": "5s"}]})


@cases(FLOODS)
def test_a_notice_is_held_during_an_endless_reply_and_sent_afterwards(agent, start, case):
    output, replies, repeated, cause = case
    flood = start(Flood(replies, repeated, speaks_first=output is MAIL))
    link = start(Proxy(flood.port))
    notify(agent, output, link.port)
    wait_for_failure(agent, cause)
    assert len(output_status(agent)["failing"]) < 1000
    assert output_status(agent)["backlog"] == 1 and not rejects(agent)
    link.target = start(MailServer() if output is MAIL else Endpoint()).port
    wait_until(lambda: output_status(agent)["delivered"] == 1)


def test_a_notice_that_is_taken_with_an_endless_reply_counts_as_sent(agent, start):
    flood = start(Flood([b"HTTP/1.1 200 OK\r\n\r\n"], b"ok" * 500, speaks_first=False))
    notify(agent, CHAT, flood.port)
    wait_until(lambda: output_status(agent)["delivered"] == 1)


def test_a_long_refusal_of_mail_is_shown_short(agent, start):
    refusal = (b"550-" + b"no " * 100 + b"\r\n") * 300 + b"550 no\r\n"
    notify(agent, MAIL, start(Flood([GREETING, HELLO, OK, refusal], OK, speaks_first=True)).port)
    wait_for_failure(agent, "refuses mail to li@example.com")
    assert len(output_status(agent)["failing"]) < 1000
