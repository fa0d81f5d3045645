"""HTTP replies, messages, serial lines and SQL rows. Kafka's are in test_kafka.py."""

import pytest

from harness import MariaDB, PostgreSQL, SerialLine
from harness.caps import capped
from harness.endpoint import Answer, Endpoint
from harness.inputs import ROWS, rows, wait_for_input_failure, wait_until_reading
from harness.jobs import load, loading
from harness.outputs import rejects

from . import MIB, cases

REPLIES = {
    "size": (lambda: b" " * 17 * MIB, "16MiB; ask for smaller pages"),
    "rows": (lambda: b"[" + b"0," * 1_000_000 + b"0]", "1000000 rows; ask for smaller pages"),
}


@cases(REPLIES)
def test_an_http_input_reads_on_after_a_reply_past_a_limit(agent, start, case):
    body, cause = case
    api = start(Endpoint(lambda _: Answer(body=body())))
    agent.start({"inputs": [{"id": "drop", "type": "http", "url": api.url}], "outputs": [ROWS]})
    wait_for_input_failure(agent, cause)
    api.answer = lambda _: Answer(body=[{"n": 1}])
    assert rows(agent, 1) == [{"n": 1}]


def test_messages_and_serial_lines_past_a_limit_are_the_only_rejects(agent, broker, start):
    line = start(SerialLine())
    topic = {"id": "drop", "type": "mqtt", "url": broker.url, "topic": "in"}
    port = {"id": "port", "type": "serial", "port": line.agent_end}
    agent.start({"inputs": [topic, port], "outputs": [ROWS]})
    wait_until_reading(agent)
    wait_until_reading(agent, "port")
    broker.publish("in", b"x" * 20 * MIB, "[" + "0," * 500_000 + "0]", '{"n": 1}')
    rows(agent, 1)
    with open(line.device_end, "wb") as device:
        device.write(b"x" * MIB + b"\nlast\n")
        device.flush()
        assert rows(agent, 2) == [{"n": 1}, {"line": "last"}]
    for reject, cause in zip(rejects(agent), ["1 MiB", "100000 rows", "8 KiB"], strict=True):
        assert cause in reject["reason"]


@pytest.mark.parametrize("server", ["mariadb", "postgres"])
def test_large_sql_rows_come_in_small_pages_and_one_too_large_is_a_reject(agent, request, server):
    database = request.getfixturevalue(server)
    numbers = " UNION ".join(f"SELECT {n} AS id" for n in range(1, 31))
    text = f"repeat('x', CASE id WHEN 20 THEN {5 * MIB} ELSE {MIB} END)"
    source = {"type": "sql", "url": database.url, "transforms": [{"drop": ["text"]}]}
    agent.configure(loading(source | {"query": f"SELECT id, {text} AS text FROM ({numbers}) n"}))
    assert load(agent) == [{"id": n} for n in range(1, 31) if n != 20]
    [reject] = rejects(agent)
    assert "id=20" in reject["origin"] and "4 MiB" in reject["reason"]


PACKETS = ["--max-allowed-packet=1G"]
HUGE_CELLS = {
    "mariadb": (lambda: MariaDB(PACKETS), "{}"),
    "mariadb bytes": (lambda: MariaDB(PACKETS), "CAST({} AS BINARY)"),
    "postgres": (PostgreSQL, "{}"),
    "postgres JSON": (PostgreSQL, "to_json({})"),
}


@cases(HUGE_CELLS)
def test_an_sql_cell_larger_than_memory_is_the_only_reject(tmp_path, start, case):
    server, as_type = case
    agent, database = capped(tmp_path, mib=192), start(server())
    cell = as_type.format("repeat('x', CASE id WHEN 2 THEN 200000000 ELSE 1 END)")
    query = f"SELECT id, {cell} AS cell FROM (SELECT 1 AS id UNION SELECT 2 UNION SELECT 3) n"
    agent.configure(loading({"type": "sql", "url": database.url, "query": query}))
    assert [row["id"] for row in load(agent)] == [1, 3]
    [reject] = rejects(agent)
    assert "id=2" in reject["origin"] and "4 MiB" in reject["reason"]
    assert "4 MiB" in agent.run("rejects", "retry", expect=1).stdout
