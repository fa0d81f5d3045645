"""`type: http` inputs."""

import gzip
import itertools
import time
from urllib.parse import parse_qsl, urlsplit

import pytest

from harness import wait_until
from harness.endpoint import GZIPPED, Answer, Endpoint
from harness.inputs import ROWS, input_status, preview, rows
from harness.jobs import load, loading

ALL = [{"n": n} for n in range(5)]


def query(call):
    return dict(parse_qsl(urlsplit(call.path).query))


def reading(api, path="", **settings):
    source = {"id": "drop", "type": "http", "url": api.url + path, **settings}
    return {"inputs": [source], "outputs": [ROWS]}


def test_the_request_is_as_configured_and_every_digit_is_kept(agent, start):
    row = '{"id":"007","big":123456789012345678901234567890,"price":0.1234567890123456789,"厂":1}'
    api = start(Endpoint(lambda _: Answer(body=f'{{"data":{{"list":[{row},7]}}}}'.encode("gbk"))))
    site = 'a&b/"c'
    config = reading(
        api,
        "/sites/{site}?v=1",
        params={"site": site},
        query={"site": "{site}"},
        body='{"site": "{site}"}',
        headers={"X-Plant": "hall-a"},
        token="sesame-1",
        encoding="gbk",
        split="$.data.list[*]",
    )
    result = agent.configure(config).run("preview", "drop", expect=1)
    assert result.stdout == row + "\n" and "page 1, row 2: it is not a JSON object" in result.stderr
    [call] = api.calls
    assert (call.method, urlsplit(call.path).path) == ("POST", "/sites/a%26b%2F%22c")
    assert (query(call), call.json()) == ({"v": "1", "site": site}, {"site": site})
    assert (call.headers["Authorization"], call.headers["X-Plant"]) == ("Bearer sesame-1", "hall-a")


def test_a_compressed_reply_is_asked_for_and_limited_by_its_unpacked_size(agent, start):
    api = start(Endpoint(lambda _: Answer(200, gzip.compress(b'{"n":1}' + b" " * 9999), GZIPPED)))
    assert agent.configure(reading(api)).run("preview", "drop").stdout == '{"n":1}\n'
    assert api.calls[0].headers["Accept-Encoding"] == "gzip"
    refused = agent.configure(reading(api, max_reply="4KiB")).run("preview", "drop", expect=1)
    assert "is larger than" in refused.stderr


def from_row(at, **extra):
    return {"rows": ALL[at : at + 2], **extra}


def by_page(call):
    return Answer(body=from_row(int(query(call)["p"]) * 2))


def by_page_in_the_body(call):
    return Answer(body=from_row(at)) if (at := call.json()["page"] * 2 - 2) < 5 else Answer(404)


def by_offset(call):
    at = int(query(call)["offset"])
    return Answer(body=from_row(at, more=at < 3)) if at < 5 else Answer(500)


def by_cursor(call):
    at = len(query(call).get("cursor", ""))
    return Answer(body=from_row(at, next="+&=/"[: at + 2] if at < 3 else None))


def by_link(call):
    at = int(query(call).get("at", 0))
    link = f'</>; rel="first", <?at={at + 2}>; rel="{"next" if at < 3 else "other"}"'
    return Answer(body=from_row(at), headers={"Link": link})


@pytest.mark.parametrize(
    ("answer", "settings"),
    [
        (by_page, {"paging": {"by": "page", "param": "p", "start": 0}}),
        (by_page_in_the_body, {"paging": {"by": "page"}, "body": '{"page": {page}}'}),
        (by_offset, {"paging": {"by": "offset", "more": "$.more"}}),
        (by_cursor, {"paging": {"by": "cursor", "next": "$.next"}}),
        (by_link, {"paging": {"by": "link"}}),
    ],
)
def test_paging(agent, start, answer, settings):
    agent.configure(reading(start(Endpoint(answer)), split="$.rows", **settings))
    assert preview(agent) == (ALL, [])


@pytest.mark.parametrize(
    ("answer", "settings", "words"),
    [
        (Answer(body={"code": 500, "data": None}), {"split": "$.data.list"}, "nothing at $.data"),
        (Answer(body=b"<html>"), {}, "is not JSON"),
        (Answer(401, b"bad sesame-1"), {"token": "sesame-1"}, "bad ***"),
        (Answer(body=ALL * 100), {"max_reply": "1KiB"}, "larger than"),
        (Answer(body=ALL), {"paging": {"by": "page"}}, "repeats the first"),
    ],
)
def test_a_reply_that_cannot_be_trusted_is_an_error(agent, start, answer, settings, words):
    agent.configure(reading(start(Endpoint(lambda _: answer)), **settings))
    assert words in agent.run("preview", "drop", "--all", expect=1).stderr


def test_a_link_to_another_server_is_not_followed(agent, start):
    other = start(Endpoint())
    api = start(Endpoint(lambda _: Answer(body={"rows": ALL, "next": other.url})))
    agent.configure(reading(api, split="$.rows", paging={"by": "link", "next": "$.next"}))
    assert "another server" in agent.run("preview", "drop", expect=1).stderr
    assert other.calls == []


def test_it_waits_as_long_as_the_server_asks(agent, start):
    answers = [Answer(429), Answer(503, headers={"Retry-After": "2"}), Answer(body=ALL)]
    times = []
    api = start(Endpoint(lambda _: times.append(time.monotonic()) or answers.pop(0)))
    assert preview(agent.configure(reading(api))) == (ALL, [])
    first, second = (later - earlier for earlier, later in itertools.pairwise(times))
    assert first >= 1 and second >= 2


def test_a_failing_page_is_shown_and_the_pass_goes_on_from_it(agent, start):
    api = start(Endpoint(lambda call: by_page(call) if "p=0" in call.path else Answer(502)))
    agent.start(reading(api, split="$.rows", paging={"by": "page", "param": "p", "start": 0}))
    rows(agent, 2)
    wait_until(lambda: "502" in (input_status(agent)["failing"] or ""))
    agent.kill()
    api.answer = by_page
    assert rows(agent.start(), 5) == ALL


def test_a_long_page_resumes_in_its_middle(agent, start):
    page = [{"n": n} for n in range(2500)]
    served = [*page[:1500], "bad", *page[1500:]]
    source = {"type": "http", "url": start(Endpoint(lambda _: Answer(body=served))).url}
    load(agent.configure(loading(source, skip_limit=0)), expect=1)
    assert load(agent.configure(loading(source, skip_limit=1))) == page


def test_an_expired_cursor_starts_the_pass_afresh(agent, start):
    api = start(Endpoint(lambda call: Answer(410) if query(call) else by_cursor(call)))
    paging = {"by": "cursor", "next": "$.next"}
    agent.configure(loading({"type": "http", "url": api.url, "split": "$.rows", "paging": paging}))
    load(agent, expect=1)
    api.answer = by_cursor
    assert load(agent) == ALL[:2] + ALL
