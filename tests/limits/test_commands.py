"""Queries, and other commands to the running agent."""

import socket

from harness.history import load_history
from harness.inputs import ROWS
from harness.web import fetch

from . import DEEP, MIB, cases

QUERIES = {
    "size": ("SELECT 1" + " " * 70_000, "64 KiB"),
    "brackets": ("SELECT " + "(" * 30_000 + "1" + ")" * 30_000, "not valid"),
    "operators": ("SELECT 1" + "+1" * 30_000, "too large"),
    "subqueries": ("SELECT * FROM (" * 4_000 + "SELECT 1" + ")" * 4_000, "not valid"),
    "columns": ("SELECT 1" + ",1" * 2_000, "too many columns"),
    "value": ("SELECT zeroblob(2000000)", "1 MiB"),
    "row": ("SELECT 1" + ",zeroblob(1000000)" * 1_999, "MiB"),
}


def test_requests_past_a_limit_leave_the_agent_answering(agent):
    agent.start({"outputs": [ROWS]})
    for name, (sql, cause) in QUERIES.items():
        assert cause in agent.run("query", sql, expect=None).stderr, name
    for request, cause in [(b"x" * (MIB + 1), b"1 MiB"), (DEEP.encode() + b"\n", b"!")]:
        with socket.socket(socket.AF_UNIX) as control:
            control.connect(str(agent.store_dir / "control.sock"))
            control.sendall(request)
            assert cause in control.recv(1_000)
    assert fetch(agent, "/health").status == 200
    agent.stop()


def numbers(count):
    return f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {count})"


def text(letter, count):
    return f"printf('%.*c', {count}, '{letter}')"


# Only the first spends its time in SQLite's loop. Left alone, each outruns the cap on CPU time.
SLOW_QUERIES = {
    "loop": f"{numbers(-1)} SELECT count(*) FROM n",
    "scans": f"""{numbers(-1)} SELECT count(*) FROM n CROSS JOIN readings
        WHERE timestamp = printf('2027-01-02T06:00:00.%03dZ', 1 + i % 999)""",
    "sort": f"""{numbers(40_000)}
        SELECT i FROM (SELECT i, iif(i, '2027-01-02 06:00', NULL) COLLATE by_time AS time FROM n)
        ORDER BY {"time, " * 100} random()""",
    "one function": f"SELECT trim({text('a', 900_000)}, {text('b', 50_000)} || 'a')",
    "many functions": f"""{numbers(-1)} SELECT count(*) FROM n
        WHERE trim({text("a", 20_000)}, {text("b", 20_000)} || i || 'a') != ''""",
}


@cases(SLOW_QUERIES)
def test_a_query_ends_at_its_timeout_wherever_it_spends_the_time(agent, case):
    agent.configure({"store": {"keep": "36500d"}})
    if "readings" in case:
        # Of two times in turn, so that the store must decode all to find that none lies between.
        readings = [f"PLC,{1_798_869_600_000 + 1000 * (n % 2)},{n}" for n in range(100_000)]
        load_history(agent.store_dir, "\n".join(["device,ms,n", *readings]), 10, 0)
    assert "longer than 1s" in agent.run("query", case, "--timeout", "1s", expect=1).stderr
    agent.start()
    assert "longer than 1s" in agent.run("query", case, "--timeout", "1s", expect=1).stderr
    assert agent.run("query", "SELECT 7 AS n").stdout.split() == ["n", "7"]
    agent.stop()
