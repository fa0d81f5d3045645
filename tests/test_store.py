"""The store through the binary: kills, damaged files, and disks that fill, break or hang."""

import random

import pytest

from harness import Plc, Proxy, wait_until
from harness.archive import ARCHIVE, archived, polls_pass
from harness.faulty_disk import FaultyDisk, store_size
from harness.inputs import input_status, reading_files
from harness.web import fetch

READINGS = "millrace/test/INJ-001/reading"
ALARMS = "millrace/test/INJ-001/alarm"
EVENTS = "millrace/test/+/event"
TAGS = 120


@pytest.fixture
def uplink(start, broker):
    proxy = start(Proxy(broker.port))
    proxy.cut()
    return proxy


@pytest.fixture
def subscriber(broker):
    return broker.subscribe()


@pytest.fixture
def config(plc, uplink):
    press = {"id": "INJ-001", "profile": "injection-moulding", "link": plc.link, "poll": "10ms"}
    plant = {"id": "plant", "type": "mqtt", "url": f"mqtt://127.0.0.1:{uplink.port}"}
    return {"devices": [press], "outputs": [plant]}


@pytest.fixture
def noisy(agent, start, config):
    """A config whose readings are large, and a function that keeps them from compressing."""
    plc = start(Plc())
    tags = [{"name": f"t{n}", "address": 4 * n, "type": "u64"} for n in range(TAGS // 4)]
    agent.write("noisy.yaml", {"name": "Noisy", "addressing": "wire", "tags": tags})
    config["devices"][0] |= {"profile": "./noisy.yaml", "link": plc.link}

    def stir():
        plc.set(0, *(random.randrange(65536) for _ in range(TAGS)))

    stir()
    return stir


def backlog(agent):
    return agent.status()["outputs"][0]["backlog"]


def queue(agent, count):
    wait_until(lambda: backlog(agent) >= count, timeout=200)


def seqs(subscriber):
    return [record["seq"] for record in subscriber.records(READINGS)]


def gaps(subscriber):
    events = {event["id"]: event for event in subscriber.records(EVENTS)}.values()
    return sum(event["count"] for event in events if event["event"] == "gap")


def wait_until_all_are_accounted_for(subscriber, beyond):
    """Every reading up to a new one has arrived, or is counted in a gap."""

    def accounted_for():
        arrived = set(seqs(subscriber))
        return max(arrived, default=0) > beyond and max(arrived) - len(arrived) == gaps(subscriber)

    wait_until(accounted_for)
    records = subscriber.records(READINGS)
    first_arrivals = list(dict.fromkeys(record["seq"] for record in records))
    assert first_arrivals == sorted(first_arrivals)
    assert len({(record["id"], record["seq"]) for record in records}) == len(first_arrivals)
    assert len({record["id"] for record in records}) == len(first_arrivals)


def test_a_second_agent_on_the_same_store_is_refused(agent, config):
    agent.start(config)
    assert "another Millrace" in agent.run("run", expect=1).stderr
    assert agent.status()["running"]


def test_a_clean_stop_keeps_readings_that_were_not_due_yet(agent, plc, config):
    agent.start({**config, "outputs": [ARCHIVE], "store": {"commit_interval": "1h"}})
    polls_pass(plc, 20)
    agent.stop()
    stopped_at = len(plc.requests)
    agent.start({**config, "outputs": [ARCHIVE], "devices": []})
    # The last request may have gone unanswered.
    assert archived(agent, count=stopped_at - 1)[-1]["seq"] in (stopped_at - 1, stopped_at)


def test_kills_during_an_outage_and_its_drain_lose_nothing(agent, config, uplink, subscriber):
    agent.start(config)
    for count in (100, 200, 300):
        queue(agent, count)
        agent.kill()
        agent.start()
    uplink.restore()
    subscriber.wait_for(READINGS)
    agent.kill()
    agent.start()
    wait_until_all_are_accounted_for(subscriber, beyond=400)
    assert not set(range(1, 301)) - set(seqs(subscriber))


def change_a_byte(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 0x55]) + data[middle + 1 :]


@pytest.mark.parametrize(
    ("pattern", "damage", "costs_records"),
    [
        ("hot/*/db", lambda data: b"", True),
        ("hot/*/db", lambda data: data + bytes(4096), False),
        ("segments/readings-*", lambda data: data[:-50], False),
        ("segments/readings-*", change_a_byte, True),
        ("checkpoint.1", lambda data: b"", False),
        ("marks", change_a_byte, False),
    ],
    ids=["empty log", "zeros after log", "cut segment", "changed segment", "checkpoint", "marks"],
)
def test_a_damaged_file_needs_no_person(
    agent, config, uplink, subscriber, pattern, damage, costs_records
):
    agent.start(config)
    queue(agent, 100)
    agent.restart()
    queue(agent, queued := backlog(agent) + 50)
    agent.kill()
    file = max(agent.store_dir.glob(pattern), key=lambda file: file.stat().st_size)
    file.write_bytes(damage(file.read_bytes()))

    uplink.restore()
    agent.start()
    wait_until_all_are_accounted_for(subscriber, beyond=queued + 100)
    assert bool(set(range(1, queued + 1)) - set(seqs(subscriber))) == costs_records
    if costs_records:
        assert list(agent.store_dir.glob("damaged/*"))


@pytest.mark.parametrize("fault", ["full", "broken"])
def test_a_disk_that_takes_nothing_stops_neither_alarms_nor_the_drain(
    agent, plc, config, uplink, subscriber, fault
):
    disk = FaultyDisk(agent)
    agent.start(config)
    queue(agent, 100)
    agent.kill()
    disk.set("full")
    agent.start()
    disk.set(fault)
    wait_until(lambda: agent.status()["store"]["failing"])
    assert fetch(agent, "/health").status == 503
    uplink.restore()
    plc.set(0, 251)
    assert subscriber.wait_for(ALARMS)[0]["state"] == "raised"
    wait_until_all_are_accounted_for(subscriber, beyond=200)

    uplink.cut()
    queue(agent, 50)
    held = max(seqs(subscriber)) + 50
    disk.mend()
    wait_until(lambda: not agent.status()["store"]["failing"])
    agent.kill()
    uplink.restore()
    agent.start()
    wait_until_all_are_accounted_for(subscriber, beyond=held)
    assert not set(range(1, held)) - set(seqs(subscriber))


def test_when_another_program_fills_the_disk_the_reserve_keeps_records(
    agent, config, uplink, subscriber
):
    disk = FaultyDisk(agent)
    agent.start(config)
    queue(agent, 50)
    disk.set(f"size {disk.used}")
    wait_until(lambda: not (agent.store_dir / "reserve").exists())
    queue(agent, queued := backlog(agent) + 100)
    assert agent.status()["store"]["failing"] is None
    agent.kill()
    agent.start()
    uplink.restore()
    wait_until_all_are_accounted_for(subscriber, beyond=queued)
    assert not set(range(1, queued - 50)) - set(seqs(subscriber))


@pytest.mark.parametrize("free_kib", [280, 560])
def test_what_a_kill_leaves_is_sealed_on_a_nearly_full_disk(agent, config, free_kib):
    disk = FaultyDisk(agent)
    disk.set(f"size {8 << 20}")  # too small for a reserve
    agent.write("in/a.csv", "n,text\n" + "".join(f"{n},{'x' * 200}\n" for n in range(3_000)))
    agent.start({**config, "inputs": reading_files()["inputs"]})
    wait_until(lambda: input_status(agent)["written"] == 3_000)
    queue(agent, backlog(agent) + 10)
    agent.kill()
    left = list((agent.store_dir / "hot").iterdir())
    assert left and not (agent.store_dir / "reserve").exists()
    disk.set(f"size {disk.used + (free_kib << 10)}")
    agent.start()
    wait_until(lambda: not any(database.exists() for database in left))
    agent.stop()


@pytest.mark.parametrize("limit", ["max_size", "disk"])
def test_a_full_store_warns_and_then_counts_what_it_evicts(
    agent, config, noisy, uplink, subscriber, limit
):
    # `max_size` also sets how much room the store needs to work in.
    room = 256 << 10
    if limit == "disk":
        FaultyDisk(agent).set(f"size {room * 3 // 4}")
    agent.start({**config, "store": {"max_size": f"{room}B"}})

    def store_status(key):
        for _ in range(200):
            noisy()
        return agent.status()["store"][key]

    wait_until(lambda: store_status("filling"), timeout=200)
    assert store_status("time_left") is not None
    wait_until(lambda: store_status("lost"), timeout=200)
    wait_until(lambda: store_size(agent) <= room)
    queued = backlog(agent)
    uplink.restore()
    wait_until_all_are_accounted_for(subscriber, beyond=queued)
    wait_until(lambda: gaps(subscriber) > 0)


def test_an_alarm_gets_past_a_disk_that_hangs(agent, plc, config, uplink, subscriber):
    disk = FaultyDisk(agent)
    uplink.restore()
    agent.start(config)
    subscriber.wait_for(READINGS)
    disk.set("stalled")
    plc.set(0, 251)
    assert subscriber.wait_for(ALARMS)[0]["state"] == "raised"
    wait_until(lambda: any(it["mold_temp"] == 251 for it in subscriber.records(READINGS)[-1:]))
    wait_until_all_are_accounted_for(subscriber, beyond=max(seqs(subscriber)) + 50)
    disk.mend()
    agent.stop()


def test_reads_that_fail_for_a_while_cost_nothing(agent, config, uplink, subscriber):
    disk = FaultyDisk(agent)
    agent.start(config)
    queue(agent, 50)
    agent.stop()
    disk.set("unreadable")
    uplink.restore()
    agent.start()
    agent.wait_for_log("cannot read the store")
    disk.mend()
    wait_until_all_are_accounted_for(subscriber, beyond=50)
    assert gaps(subscriber) == 0


def test_a_backlog_outlasts_keep_and_its_space_comes_back(agent, config, uplink, subscriber):
    def segments():
        return set(agent.store_dir.glob("segments/readings-*[0-9]"))

    agent.start({**config, "store": {"keep": "1s"}})
    wait_until(lambda: len(segments()) >= 3)
    agent.restart()
    waiting, queued = segments(), backlog(agent)
    uplink.restore()
    wait_until_all_are_accounted_for(subscriber, beyond=queued)
    assert gaps(subscriber) == 0
    wait_until(lambda: not waiting & segments())
