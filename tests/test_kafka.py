"""The Kafka input and output, in a build of their own, against librdkafka's mock cluster."""

import json

import pytest

from harness import ROOT, Agent, Proxy, wait_until
from harness.caps import capped
from harness.faulty_disk import FaultyDisk
from harness.inputs import ROWS, input_status, preview, reading_files, rows, wait_for_input_failure
from harness.kafka import BUILD_SECONDS, PARTITIONS, Kafka, cargo_with_kafka, full_binary
from harness.outputs import output_status, rejects

pytestmark = [pytest.mark.slow, pytest.mark.timeout(BUILD_SECONDS)]

QUICK_GROUP = {"session.timeout.ms": 6000, "heartbeat.interval.ms": 500}


@pytest.fixture
def agent(tmp_path):
    return Agent(tmp_path, full_binary())


@pytest.fixture
def kafka(start):
    return start(Kafka())


def reading(brokers, **settings):
    source = {"id": "drop", "type": "kafka", "brokers": brokers, "topic": "in", "group": "plant"}
    return {"inputs": [source | {"properties": QUICK_GROUP} | settings], "outputs": [ROWS]}


def writing(brokers, **settings):
    output = {"id": "out", "type": "kafka", "brokers": brokers, "topic": "out", "from": ["drop"]}
    return reading_files() | {"outputs": [output | settings]}


def numbered(numbers):
    return [json.dumps({"n": number}) for number in numbers]


def test_the_build_passes_clippy_and_its_unit_tests():
    cargo_with_kafka("clippy", "--all-targets", "--", "--deny", "warnings")
    cargo_with_kafka("test", "--package", "millrace", "kafka")


def test_values_and_keys_become_rows_and_a_preview_commits_nothing(agent, kafka):
    kafka.send("in", ['{"n": 1}', "oops", None], key=b"007")
    kafka.send("in", ['{"n": 2}'])
    agent.configure(reading(kafka.address, key_field="key", topic_field="topic"))
    expected = [{"n": 1, "key": "007", "topic": "in"}, {"n": 2, "key": None, "topic": "in"}]
    shown, [reject] = preview(agent)
    assert shown == expected
    assert "in/0@1" in reject
    assert kafka.committed("plant", "in") == 0
    agent.start()
    assert rows(agent, 2) == expected
    wait_until(lambda: kafka.committed("plant", "in") == 4)
    agent.stop()


@pytest.mark.parametrize(
    ("message", "compression", "cause"),
    [
        pytest.param(lambda: "x" * (4 << 20), "none", "1 MiB", id="size"),
        pytest.param(lambda: "x" * (90 << 20), "gzip", "1 MiB", id="size once unpacked"),
        pytest.param(lambda: "[" + "0," * 500_000 + "0]", "none", "100000 rows", id="rows"),
    ],
)
def test_a_message_past_a_limit_is_the_only_reject(tmp_path, start, message, compression, cause):
    agent, kafka = capped(tmp_path, full_binary()), start(Kafka(compression))
    first, last = numbered([1, 3])
    for value in first, message(), last:
        kafka.send("in", [value])
    agent.start(reading(kafka.address))
    assert rows(agent, 2) == [{"n": 1}, {"n": 3}]
    [reject] = rejects(agent)
    assert reject["origin"] == "in/0@1" and cause in reject["reason"]
    wait_until(lambda: kafka.committed("plant", "in") == 3)


def test_a_batch_too_large_to_unpack_is_held_until_its_limit_is_raised(tmp_path, start):
    agent, kafka = capped(tmp_path, full_binary()), start(Kafka("zstd"))
    kafka.send("in", ["x" * (100 << 20), *numbered([2])])
    agent.start(reading(kafka.address))
    agent.wait_for_log("raise `receive.message.max.bytes`")
    assert kafka.committed("plant", "in") == 0
    raised = QUICK_GROUP | {"receive.message.max.bytes": 400_000_000}
    agent.reload(reading(kafka.address, properties=raised))
    assert rows(agent, 1) == [{"n": 2}]
    [reject] = rejects(agent)
    assert "1 MiB" in reject["reason"]


def test_offsets_wait_for_the_disk(agent, kafka):
    disk = FaultyDisk(agent)
    kafka.send("in", numbered([0]))
    agent.start(reading(kafka.address))
    rows(agent, 1)
    wait_until(lambda: kafka.committed("plant", "in") == 1)
    disk.set("full")
    kafka.send("in", numbered(range(1, 10)))
    wait_until(lambda: agent.status()["store"]["failing"])
    agent.kill()
    assert kafka.committed("plant", "in") == 1
    disk.mend()
    agent.start()
    assert [row["n"] for row in rows(agent, 10)] == list(range(10))


def test_a_kill_before_the_offsets_are_committed_stores_nothing_twice(agent, kafka, start):
    link, offset_commit = start(Proxy(kafka.port)), (8).to_bytes(2)
    link.on_request = lambda chunk: b"" if chunk[4:6] == offset_commit else chunk
    kafka.send("in", numbered(range(10)))
    agent.start(reading(kafka.advertise(link)))
    rows(agent, 1)
    agent.kill()
    assert kafka.committed("plant", "in") == 0
    link.on_request = lambda chunk: chunk
    kafka.send("in", numbered([10]))
    agent.start()
    wait_until(lambda: kafka.committed("plant", "in") == 11)
    assert input_status(agent)["written"] == 11
    assert [row["n"] for row in rows(agent, 11)] == list(range(11))


def test_two_agents_share_a_topic_while_one_is_killed_and_restarted(tmp_path, kafka):
    first, second = agents = [Agent(tmp_path / name, full_binary()) for name in "ab"]
    sent = 0

    def stored(agent):
        return [row["n"] for row in agent.records("out/rows.jsonl")]

    def send_until(condition):
        def send():
            nonlocal sent
            for partition in range(PARTITIONS):
                kafka.send("in", numbered(range(sent, sent + 5)), partition=partition)
                sent += 5
            return condition()

        wait_until(send, timeout=120)

    def share_the_work():
        since = sent
        send_until(lambda: all(max(stored(agent), default=0) > since for agent in agents))

    for agent in agents:
        agent.start(reading(kafka.address))
    share_the_work()
    second.kill()
    after_the_kill = set(range(sent, sent + 5 * PARTITIONS))
    send_until(lambda: after_the_kill <= set(stored(first)))
    second.start()
    share_the_work()
    wait_until(lambda: kafka.committed("plant", "in") == sent)
    wait_until(lambda: {*stored(first), *stored(second)} == set(range(sent)))
    for agent in agents:
        assert len(stored(agent)) == len(set(stored(agent)))


def test_the_topic_to_topic_example(agent, kafka):
    kafka.send("user_friends_raw", ["user,friends", "7,12 31", "8,", "9,007"])
    kafka.send("event_attendees_raw", ["event,yes,maybe,invited,no", "90,12 31,,44,5", "91,,,,"])
    example = (ROOT / "examples/kafka-topics/millrace.yaml").read_text()
    agent.start(example.replace("127.0.0.1:9092", kafka.address))
    pairs = sorted((it.key(), it.value()) for it in kafka.wait_for("user_friends", 3))
    assert pairs == [(b"7", b"7,12"), (b"7", b"7,31"), (b"9", b"9,007")]
    answers = [json.loads(it.value()) for it in kafka.wait_for("event_attendees", 4)]
    people = [("12", "yes"), ("31", "yes"), ("44", "invited"), ("5", "no")]
    assert answers == [{"event": "90", "user": user, "answer": it} for user, it in people]
    assert rejects(agent) == []


@pytest.mark.parametrize("compression", ["gzip", "snappy", "lz4", "zstd"])
def test_a_row_too_large_is_a_reject_and_the_rest_arrive(agent, kafka, compression):
    agent.write("in/a.csv", f"n\n{'1' * 500}\n{'x' * 5000}\n3\n")
    limit = {"message.max.bytes": 2000}
    agent.start(writing(kafka.address, compression=compression, properties=limit))
    messages = kafka.wait_for("out", 2)
    assert [json.loads(it.value()) for it in messages] == [{"n": "1" * 500}, {"n": "3"}]
    assert len({dict(it.headers())["id"] for it in messages}) == 2
    [reject] = wait_until(lambda: rejects(agent))
    assert "too large" in reject["reason"]


def test_an_outage_gives_no_record_to_the_producer_twice(agent, kafka, start):
    link = start(Proxy(kafka.port))
    link.cut()
    agent.write("in/a.csv", "n\n1\n2\n")
    agent.start(writing(kafka.advertise(link), timeout="1s", value="{n}"))
    wait_until(lambda: output_status(agent)["failing"])
    link.restore()
    kafka.wait_for("out", 2)
    link.stall()
    agent.write("in/b.csv", "n\n3\n")
    wait_until(lambda: "1s" in (output_status(agent)["failing"] or ""))
    link.restore()
    agent.write("in/c.csv", "n\n4\n")
    assert [it.value() for it in kafka.wait_for("out", 4)] == [b"1", b"2", b"3", b"4"]


def test_tls_with_a_client_certificate(agent, kafka, start, authority):
    link = start(Proxy(kafka.port, authority.server_context(client_certificates=True)))
    brokers = kafka.advertise(link)
    tls = {"cert": authority.client_cert, "key": authority.client_key}
    refused = agent.configure(writing(brokers, tls=tls)).run("check", "--connect", expect=1)
    assert "certificate verify failed" in refused.stdout + refused.stderr
    tls["ca"] = authority.ca
    agent.configure(writing(brokers, tls=tls)).run("check", "--connect")
    kafka.send("in", numbered([1]))
    assert preview(agent.configure(reading(brokers, tls=tls))) == ([{"n": 1}], [])


def test_a_login_that_fails_is_shown_without_the_password(agent, kafka):
    """The mock cluster has no SASL."""
    login = {"username": "me", "password": "s3cret", "mechanism": "scram-sha-512"}
    agent.start(reading(kafka.address, **login))
    wait_for_input_failure(agent, "SASL")
    assert "s3cret" not in agent.log + json.dumps(agent.status())


def test_settings_that_cannot_work_are_refused(agent):
    here = "127.0.0.1:1"
    loop = reading(here) | {"outputs": writing(here, topic="in")["outputs"]}
    for config, cause in [
        (reading(here, properties={"enable.auto.commit": True}), "sets `enable.auto.commit`"),
        (reading(here, properties={"sesion.timeout.ms": 1}), "sesion.timeout.ms"),
        (reading(here, username="me"), "login is not complete"),
        (reading("ssl://127.0.0.1:1"), "no broker's address"),
        (writing(here, topic="a/b"), "no Kafka topic"),
        (loop, "its own rows"),
    ]:
        assert cause in agent.configure(config).run("check", expect=2).stderr
