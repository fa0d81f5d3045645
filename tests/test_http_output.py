"""The webhook output."""

import gzip
import json
import time
from urllib.parse import parse_qs

import pytest

from harness import free_port, wait_until
from harness.endpoint import GZIPPED, Answer, Endpoint
from harness.outputs import press, rejects, wait_for_failure
from harness.samples import AWKWARD_TEXT, FEED, device, feed, meter


@pytest.fixture
def hook(start):
    return start(Endpoint())


@pytest.fixture
def run(agent, plc, hook):
    def run(devices=None, **settings):
        output = {"id": "out", "type": "http", "url": hook.url, "kinds": ["reading"], **settings}
        agent.start({"devices": devices or [press(plc, poll="50ms")], "outputs": [output]})

    return run


def first(hook):
    return wait_until(lambda: hook.calls)[0]


def test_a_record_is_posted_with_its_digits_and_its_id(agent, plc, hook, run):
    run([meter(agent, plc)], url=f"{hook.url}/in?a=b", token="t0ken", headers={"X-Plant": "a"})
    call = first(hook)
    assert b'"energy":9007199254740993,' in call.body
    assert b'"volts":237.73,"amps":30.3,"factor":2.1,' in call.body
    assert (call.method, call.path) == ("POST", "/in?a=b")
    names = ("Idempotency-Key", "Authorization", "X-Plant", "Content-Type")
    expected = [call.json()["id"], "Bearer t0ken", "a", "application/json"]
    assert [call.headers[name] for name in names] == expected


def test_batches_are_arrays_or_lines_and_can_be_compressed(hook, run):
    run(payload="lines", compression="gzip", method="PUT", batch={"records": 3, "wait": "1h"})
    call = first(hook)
    assert (call.method, call.headers["Content-Encoding"]) == ("PUT", "gzip")
    assert [json.loads(line)["seq"] for line in call.body.splitlines()] == [1, 2, 3]


@pytest.mark.parametrize(
    ("settings", "read"),
    [
        ({"body": '{"text": "{recipe} at {source}"}'}, lambda call: call.json()["text"]),
        ({"body": {"a": {"b": "{recipe} at {source}"}}}, lambda call: call.json()["a"]["b"]),
        (
            {"body": "t={recipe}+at+{source}", "content_type": "application/x-www-form-urlencoded"},
            lambda call: parse_qs(call.body.decode())["t"][0],
        ),
    ],
)
def test_a_template_escapes_its_values(agent, plc, hook, run, settings, read):
    plc.set(0, 0x225C, 0x263D, 0x7D2B)
    tags = [{"name": "recipe", "address": 0, "type": "string", "length": 3}]
    run([device(agent, plc, "oven", tags)], **settings)
    assert read(first(hook)) == '"\\&=}+ at oven'


@pytest.mark.parametrize(
    ("settings", "refusal", "success"),
    [
        ({}, Answer(200, {"errcode": 310000}), Answer(200, {"errcode": 0})),
        ({"expect": {"code": 0}}, Answer(200, {"code": 310000}), Answer(200, {"code": 0})),
        ({}, Answer(200, gzip.compress(b'{"errcode":310000}'), GZIPPED), Answer(204)),
        ({}, Answer(401, b"310000"), Answer(204)),
        ({}, Answer(404, b"310000"), Answer(200, b"x" * 1_000_000)),
    ],
)
def test_a_refusal_holds_the_data_whatever_its_status(agent, hook, run, settings, refusal, success):
    taken = []

    def take(call):
        taken.append(call.json()["seq"])
        return success

    hook.answer = lambda _: refusal
    run(**settings)
    wait_for_failure(agent, "310000")
    hook.answer = take
    wait_until(lambda: set(taken) >= set(range(1, 11)))
    assert rejects(agent) == []


def test_retry_after_is_obeyed(hook, run):
    times = []

    def answer(_):
        times.append(time.monotonic())
        return Answer(429, headers={"Retry-After": "2"}) if len(times) == 1 else Answer()

    hook.answer = answer
    run()
    wait_until(lambda: len(times) > 1)
    assert times[1] - times[0] >= 2


def test_neither_a_redirect_nor_the_systems_proxy_is_followed(agent, hook, run, start):
    elsewhere = start(Endpoint())
    agent.env |= {"http_proxy": elsewhere.url, "ALL_PROXY": elsewhere.url, "no_proxy": ""}
    agent.env["NO_PROXY"] = ""
    hook.answer = lambda _: Answer(307, headers={"Location": elsewhere.url})
    run()
    wait_for_failure(agent, "redirects are not followed")
    assert elsewhere.calls == []


def test_a_plain_url_needs_no_certificates_on_the_gateway(agent, hook, run, tmp_path):
    agent.env |= {"SSL_CERT_FILE": str(tmp_path / "none"), "SSL_CERT_DIR": str(tmp_path / "none")}
    run()
    wait_until(lambda: agent.status()["outputs"][0]["delivered"] > 0)
    assert hook.calls


def test_a_proxy_in_the_config_is_used(hook, run, start):
    proxy = start(Endpoint())
    run(proxy=proxy.url)
    assert (first(proxy).path, hook.calls) == (f"{hook.url}/", [])


def test_secrets_that_the_server_repeats_are_not_shown(agent, hook, run):
    hook.answer = lambda it: Answer(404, f"Cannot POST {it.path} {it.headers}".encode())
    run(url=f"{hook.url}/hook/s3cret-path?key=s3cret-key", token="s3cret-token")
    wait_for_failure(agent, "Cannot POST")
    assert "s3cret" not in agent.log + json.dumps(agent.status())


def test_rows_carry_their_ids_in_a_header(agent, hook):
    rows = [{"name": AWKWARD_TEXT}, {"name": "b"}]
    feed(agent, *rows)
    output = {"id": "out", "type": "http", "url": hook.url, "from": ["feed"], "payload": "array"}
    agent.start({"inputs": [FEED], "outputs": [output | {"batch": {"records": 2, "wait": "1h"}}]})
    assert first(hook).json() == rows
    assert len(set(first(hook).headers["Millrace-Ids"].split(","))) == 2


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"body": "Alarm: {message}"}, "`body` is not JSON"),
        ({"body": '{"text": "{mesage}"}'}, "did you mean `message`"),
        ({"headers": {"X-Key": "two\nlines"}}, "cannot be sent as a header"),
        ({"tls": {"verify": False}}, "not an encrypted one"),
    ],
)
def test_a_mistake_in_the_settings_is_named(agent, plc, settings, cause):
    output = {"id": "out", "type": "http", "url": "http://127.0.0.1:8000", **settings}
    agent.configure({"devices": [press(plc)], "outputs": [output]})
    assert cause in agent.run("check", expect=2).stderr


def test_an_event_that_is_always_refused_holds_up_no_alarm(agent, plc, hook, run):
    def attempts():
        return sum("event" in call.json() for call in hook.calls)

    hook.answer = lambda call: Answer(400 if "event" in call.json() else 200)
    absent = press(plc, "INJ-002") | {"link": f"tcp://127.0.0.1:{free_port()}"}
    run([press(plc), absent], kinds=["alarm", "event"])
    wait_until(lambda: attempts() >= 7, "the longest wait between attempts")
    before = attempts()
    plc.set(0, 251)
    wait_until(lambda: any(b"overload" in call.body for call in hook.calls), "the alarm")
    assert [it["record"]["event"] for it in wait_until(lambda: rejects(agent))] == ["offline"]
    assert attempts() < before + 20
