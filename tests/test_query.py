"""`millrace query`."""

import os
import pty
import subprocess
from pathlib import Path

import pytest

from harness import BINARY, Plc, free_port, wait_until
from harness.archive import ARCHIVE, archived, polls_pass
from harness.history import load_history
from harness.shifts import press, query

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"


def one(agent, sql, *options):
    [row] = query(agent, sql, *options)
    return list(row.values())


@pytest.fixture
def history(agent, plc):
    """A stopped agent with two presses' readings from 06:00 and from 09:00 UTC."""
    clock = agent.fake_clock()
    clock.jump_to("2031-03-03T06:00:00Z")
    devices = [press(plc.link, id="INJ-002"), press(plc.link)]
    agent.start({"timezone": "Asia/Shanghai", "devices": devices, "outputs": [ARCHIVE]})
    archived(agent, count=3)
    clock.jump_to("2031-03-03T09:00:00Z")
    plc.set(0, 260)
    archived(agent, "alarm", 1)
    archived(agent, "alarm", 1, source="INJ-002")
    agent.stop()
    return query(agent, 'SELECT * FROM "inj-001"')


def test_history_is_what_the_outputs_got(agent, history):
    delivered = archived(agent, count=3)
    for row, reading in zip(history, delivered, strict=False):
        assert row == {name: str(reading[name]) for name in row}
    grouped = "SELECT device_id, count(*) n, max(mold_temp) t FROM readings GROUP BY device_id"
    first, second = query(agent, grouped)
    assert (first, second["t"]) == (
        {"device_id": "INJ-001", "n": str(len(history)), "t": "260"},
        "260",
    )
    alarm = "SELECT state, level FROM alarms WHERE device_id IN ('INJ-002', 'none')"
    assert one(agent, alarm) == ["raised", "CRITICAL"]


def test_times_compare_as_times_however_they_are_written(agent, history):
    later = [row for row in history if row["timestamp"] > "2031-03-03T08"]
    edge = later[0]["timestamp"]
    for condition, expected in [
        ("timestamp > '2031-03-03 08:00'", len(later)),
        ("NOT timestamp < '2031-03-03 08:00:00'", len(later)),
        ("timestamp >= datetime('now', '-2 hours')", len(later)),
        ("timestamp > '2031-03-03T16:00:00+08:00'", len(later)),
        ("timestamp > utc('2031/3/3 16:00')", len(later)),
        ("timestamp > unixepoch('2031-03-03 08:00')", len(later)),
        (f"timestamp > '{edge}'", len(later) - 1),
        (f"timestamp BETWEEN '{edge}' AND '{edge}'", 1),
        (f"timestamp < '{edge}' OR timestamp >= '{edge}'", len(history)),
        ("timestamp LIKE '2031-03-03T09%'", len(later)),
    ]:
        assert one(agent, f'SELECT count(*) FROM "INJ-001" WHERE {condition}') == [str(expected)]
    period = 'SELECT count(*) FROM "INJ-001" WHERE timestamp >= :start AND timestamp < :end'
    assert one(agent, period, "--from", "2031-03-03 16:00", "--until", "2031-03-04") == [
        str(len(later))
    ]
    days = "SELECT DISTINCT local(time_bucket('1d', timestamp)) FROM readings"
    assert one(agent, days) == ["2031-03-03 00:00:00"]
    both = (
        "SELECT DISTINCT time_bucket('2h', timestamp), time_bucket('1d', timestamp) FROM readings"
    )
    assert [[*row.values()][0][11:16] for row in query(agent, both)] == ["06:00", "08:00"]
    mistyped = agent.run("query", "SELECT 1 FROM readings WHERE timestamp > 'monday'", expect=1)
    assert "not a date" in mistyped.stderr


def test_history_outlives_its_device_and_its_tags(agent, history, plc):
    agent.configure({"devices": [press(plc.link, profile="xy-md02")]})
    assert one(agent, 'SELECT max(mold_temp), max(humidity) FROM "INJ-001"') == ["260", ""]
    assert one(agent, 'SELECT max(mold_temp) FROM "INJ-002"') == ["260"]


def test_values_keep_their_digits_in_a_table_wider_than_sqlite_allows(agent, start):
    plc = start(Plc().set(0, *range(2100), 0x0020, 0, 0, 1, 23773, 0x4006, 0x6666))
    tags = [{"name": f"r{at}", "address": at, "type": "u16"} for at in range(2100)] + [
        {"name": "big", "address": 2100, "type": "u64"},
        {"name": "volts", "address": 2104, "type": "u16", "scale": 0.01},
        {"name": "flow", "address": 2105, "type": "f32"},
    ]
    agent.write("wide.yaml", {"addressing": "wire", "tags": tags})
    agent.start({"devices": [press(plc.link, profile="./wide.yaml", poll="1s")]})
    sql = "SELECT r5, r99, big, volts, flow, volts > 237.73 FROM readings LIMIT 1"
    wait_until(lambda: query(agent, sql), "a reading")
    assert one(agent, sql) == ["5", "99", "9007199254740993", "237.73", "2.1", "0"]


@pytest.mark.parametrize("count", [3, 70], ids=["a scan for each device", "a sort"])
def test_groups_are_whole_and_in_order_with_few_devices_and_with_many(agent, count):
    ids, link = [f"press-{number:02}" for number in range(count)], f"tcp://127.0.0.1:{free_port()}"
    agent.configure({"devices": [press(link, id=id, unit=at) for at, id in enumerate(ids, 1)]})
    # The hours come as they would after the clock was put back, and the devices in reverse.
    lines = [
        f"{id},{(500_000 + hour) * 3_600_000},{at * 100 + hour}"
        for hour in [1, 2, 1]
        for at, id in reversed(list(enumerate(ids)))
    ]
    load_history(agent.store_dir, "\n".join(["device,ms,mold_temp", *lines]))
    total = "SELECT device_id, sum(mold_temp) total FROM readings GROUP BY device_id"
    assert query(agent, total) == [
        {"device_id": id, "total": str(at * 300 + 4)} for at, id in enumerate(ids)
    ]
    hourly = query(agent, f"{total}, time_bucket('1h', timestamp)")
    assert [(row["device_id"], int(row["total"])) for row in hourly] == [
        (id, total) for at, id in enumerate(ids) for total in [at * 200 + 2, at * 100 + 2]
    ]


def test_a_large_sort_is_right_and_writes_nothing_to_disk(agent):
    agent.start({"devices": []})
    rows = f"{ENDLESS}, wide AS (SELECT i, printf('%0500d', i % 1000) k FROM n LIMIT 40000)"
    groups = "SELECT count(*) size, sum(i) total FROM wide GROUP BY k"
    sql = f"{rows} SELECT count(*), min(size), max(size), sum(total) FROM ({groups})"
    assert one(agent, sql) == ["1000", "40", "40", str(40_000 * 40_001 // 2)]
    counters = Path(f"/proc/{agent.process.pid}/io").read_text().split()
    assert int(counters[counters.index("wchar:") + 1]) < 1 << 20, "the sort was of 20 MB"


def test_a_source_without_data_gives_an_empty_result(agent):
    agent.configure({"devices": [press(f"tcp://127.0.0.1:{free_port()}")]})
    assert agent.run("query", 'SELECT mold_temp FROM "INJ-001"').stdout == "mold_temp\n"
    assert query(agent, "SELECT * FROM metrics") == []


def test_a_terminal_gets_a_table(agent):
    agent.configure({"devices": []})
    ours, theirs = pty.openpty()
    command = [BINARY, "query", "-c", agent.config_path, "SELECT 1 AS one, 'x' AS two"]
    subprocess.run(command, stdout=theirs, check=True)
    assert os.read(ours, 100) == b"one  two\r\n1    x\r\n"
    os.close(ours)
    os.close(theirs)


def test_mistakes_are_named_and_nothing_but_history_can_be_reached(agent):
    agent.configure({"devices": [press("tcp://127.0.0.1:5020")]})
    file = agent.dir / "other.db"
    for sql, message in [
        ("SELECT mold_tmp FROM readings", "did you mean `mold_temp`"),
        ('SELECT r."mold_tmp" FROM readings r', "did you mean `mold_temp`"),
        ('SELECT 1 FROM readings WHERE device_id = "INJ-001"', "single quotes"),
        ("SELECT 1 FROM reading", "did you mean `readings`"),
        ("SELECT 1 FROM INJ-001", "in double"),
        ("SELECT :begin", "unknown parameter"),
        ("SELECT :start", "--from"),
        ("DELETE FROM readings", "only be read"),
        ("CREATE TABLE t(a)", "only be read"),
        ("SELECT 1; SELECT 2", "one SELECT"),
        ("PRAGMA temp_store = FILE", "only be read"),
        (f"ATTACH '{file}' AS other", "only be read"),
        (f"VACUUM INTO '{file}'", "only be read"),
        (f"SELECT load_extension('{file}')", "only be read"),
    ]:
        assert message in agent.run("query", sql, expect=2).stderr, sql
    assert not file.exists()


def test_a_runaway_query_is_ended_while_polls_and_alarms_go_on(agent, plc):
    agent.start({"devices": [press(plc.link)], "outputs": [ARCHIVE]})
    endless = f"{ENDLESS} SELECT count(*) FROM n"
    with subprocess.Popen([BINARY, "query", "-c", agent.config_path, endless]) as running:
        polls_pass(plc, 5)
        plc.set(0, 260)
        archived(agent, "alarm", 1)
        assert running.poll() is None
        slow = agent.run("query", endless, "--timeout", "200ms", expect=1)
        assert "longer than 200ms" in slow.stderr
        large = f"{ENDLESS} SELECT zeroblob(500000) FROM n ORDER BY -i"
        assert "of memory" in agent.run("query", large, expect=1).stderr
        agent.stop()
    assert running.returncode == 1
