"""`type: sql` inputs, against real servers."""

import json
from decimal import Decimal

import pytest

from harness import MySQL, PostgreSQL
from harness.inputs import is_in_store, preview
from harness.jobs import load, loading, start_job
from harness.outputs import rejects

WAIT_FOR_THE_CHANGE = """
import pathlib, time
def transform(rows):
    pathlib.Path({folder!r}, "first page").touch()
    while not pathlib.Path({folder!r}, "changed").exists():
        time.sleep(0.01)
    return rows
"""


@pytest.fixture(params=["mariadb", "postgres", pytest.param("mysql", marks=pytest.mark.slow)])
def database(request):
    return request.getfixturevalue(request.param)


def create(database, columns):
    if isinstance(database, PostgreSQL):
        columns = columns.replace("DATETIME", "TIMESTAMP")
    database.query(f"CREATE TABLE orders ({columns})")
    if isinstance(database, PostgreSQL):
        database.query("GRANT SELECT ON orders TO PUBLIC")


def insert(database, *rows):
    values = ", ".join(f"({', '.join(map(repr, row))})" for row in rows)
    database.query(f"INSERT INTO orders VALUES {values}")


def reading(database, step=None, **settings):
    source = {"type": "sql", "url": database.url, **settings}
    if "query" not in source:
        source["table"] = "orders"
    return {**loading(source, **(step or {})), "timezone": "Asia/Shanghai"}


def ids(rows):
    return [row["id"] for row in rows]


def test_values_keep_their_digits_and_their_instant(agent, database):
    is_postgres = isinstance(database, PostgreSQL)
    zoned, blob = ("TIMESTAMPTZ", "BYTEA") if is_postgres else ("TIMESTAMP NULL", "BLOB")
    create(
        database,
        "id BIGINT PRIMARY KEY, price DECIMAL(20,2), huge DECIMAL(40,4), code VARCHAR(9), day DATE,"
        f"made DATETIME(3), sent {zoned}, raw {blob}, ratio DOUBLE PRECISION, note TEXT",
    )
    price, huge = "123456789012345678.91", "123456789012345678901234567890123456.7891"
    sent = "to_timestamp(1798869600)" if is_postgres else "FROM_UNIXTIME(1798869600)"
    database.query(
        f"INSERT INTO orders VALUES (9007199254740993, {price}, {huge}, '007é', '2027-01-02',"
        f"'2027-01-02 14:00:00.25', {sent}, 'ab', 0.1, NULL)"
    )
    printed = agent.configure(reading(database)).run("preview", "drop").stdout
    assert json.loads(printed, parse_float=Decimal) == {
        "id": 9007199254740993,
        "price": Decimal(price),
        "huge": Decimal(huge),
        "code": "007é",
        "day": "2027-01-02",
        "made": "2027-01-02T06:00:00.250Z",
        "sent": "2027-01-02T06:00:00.000Z",
        "raw": "\\x6162",
        "ratio": Decimal("0.1"),
        "note": None,
    }
    [row], _ = preview(agent.configure(reading(database, zone="UTC")))
    assert row["made"] == "2027-01-02T14:00:00.250Z"


def test_columns_that_the_server_may_cut_come_as_it_prints_them(agent, database):
    if isinstance(database, PostgreSQL):
        cells = {
            "'a'::char(3)": "a  ",
            "'10.0.0.1'::inet": "10.0.0.1",
            "ARRAY[1, NULL]": "{1,NULL}",
            "ROW(NULL::int, NULL::int)": "(,)",
            "''": "",
            "NULL::text": None,
            """'{"a": [1]}'::jsonb""": {"a": [1]},
        }
    else:
        cells = {
            "CAST('-01:02:03' AS TIME)": "-01:02:03",
            "X'ff00'": "\\xff00",
            "POINT(0, 0)": "\\x000000000101000000" + "00" * 16,
            "''": "",
            "NULL": None,
            "JSON_ARRAY(1)": [1] if isinstance(database, MySQL) else "[1]",
        }
    columns = "".join(f', {cell} AS "odd name {n}"' for n, cell in enumerate(cells))
    [row], _ = preview(agent.configure(reading(database, query=f"SELECT 1 AS id{columns}")))
    assert list(row.values()) == [1, *cells.values()]


def test_a_column_keeps_its_exact_name_and_a_vector_its_bytes(agent, database):
    name = '" lead"' if isinstance(database, PostgreSQL) else "` lead`"
    create(database, f"id INT PRIMARY KEY, {name} TEXT")
    insert(database, (1, "a"))
    expected = {"id": 1, " lead": "a"}
    if isinstance(database, MySQL):
        database.query("ALTER TABLE orders ADD place VECTOR(1)")
        database.query("UPDATE orders SET place = STRING_TO_VECTOR('[1]')")
        expected["place"] = "\\x0000803f"
    assert preview(agent.configure(reading(database)))[0] == [expected]


def test_a_full_read_pages_by_its_key_whole_in_partitions_or_of_a_query(agent, database):
    create(database, "site VARCHAR(9), id BIGINT, PRIMARY KEY (site, id)")
    keys = [(site, 2**60 + n) for site in ("a", "b", "c") for n in range(7)]
    insert(database, *keys)
    agent.configure(reading(database, {"partitions": 3}, page_size=2))
    load(agent)
    assert sorted((row["site"], row["id"]) for row in load(agent)) == sorted(keys * 2)

    query = "SELECT id FROM orders WHERE site = :site;"
    agent.configure(reading(database, query=query, params={"site": "b"}, page_size=2))
    assert ids(preview(agent)[0]) == [id for site, id in keys if site == "b"]
    agent.configure(reading(database, key=["site"], page_size=2))
    assert "several rows have the same `site`" in agent.run("preview", "drop", expect=1).stderr


def test_a_column_that_is_added_during_a_pass_is_read_from_the_next_page_on(agent, database):
    create(database, "id INT PRIMARY KEY, note TEXT")
    insert(database, *((id, "x") for id in range(6)))
    agent.write("wait.py", WAIT_FOR_THE_CHANGE.format(folder=str(agent.dir)))
    waiting = [{"python": {"file": "wait.py"}}]
    job = start_job(agent.configure(reading(database, page_size=2, transforms=waiting)))
    job.wait_until((agent.dir / "first page").exists, "the first page")
    database.query("ALTER TABLE orders ADD COLUMN grade INT DEFAULT 7")
    (agent.dir / "changed").touch()
    assert job.wait() == 0
    assert [row.get("grade") for row in agent.records("out/rows.jsonl")] == [None] * 2 + [7] * 4


def test_by_time_no_row_is_missed_or_repeated(agent, database):
    create(database, "id INT PRIMARY KEY, updated DATETIME, state VARCHAR(9)")
    noon = "2020-01-02 12:00:00"
    insert(database, *((n, noon, "new") for n in range(10, 17)))
    agent.configure(reading(database, incremental="updated", overlap="30s", page_size=3))
    with database.connect() as slow, slow.cursor() as transaction:
        transaction.execute("BEGIN")
        transaction.execute("INSERT INTO orders VALUES (1, '2020-01-02 11:59:31', 'late')")
        assert ids(load(agent)) == list(range(10, 17))
        transaction.execute("COMMIT")
    insert(database, (2, noon, "tied"))
    database.query("UPDATE orders SET state = 'paid' WHERE id = 12")
    assert ids(load(agent))[7:] == [1, 2, 12]

    insert(database, (3, "2999-01-01 00:00:00", "mistyped"))
    assert ids(load(agent))[10:] == [3]
    now = "now() AT TIME ZONE 'UTC'" if isinstance(database, PostgreSQL) else "UTC_TIMESTAMP()"
    database.query(f"INSERT INTO orders VALUES (4, {now} + INTERVAL '9' HOUR, 'new')")
    assert ids(load(agent))[11:] == [4]

    database.query("INSERT INTO orders VALUES (5, NULL, 'undated')")
    assert "`updated` is null" in agent.run("job", "run", "load", expect=1).stderr


def test_by_id_a_late_row_is_found_and_a_reject_is_read_again(agent, database):
    create(database, "id INT PRIMARY KEY, amount VARCHAR(20)")
    insert(database, (1, "1"), (3, "private-words"), (4, "4"))
    agent.configure(reading(database, incremental="id", transforms=[{"cast": {"amount": "int"}}]))
    assert ids(load(agent)) == [1, 4]
    assert rejects(agent)[0]["origin"] == "orders id=3" and not is_in_store(agent, "private-words")
    insert(database, (2, "2"), (5, "5"))
    database.query("UPDATE orders SET amount = '3' WHERE id = 3")
    agent.run("rejects", "retry")
    assert ids(load(agent)) == [1, 4, 3, 2, 5]


def test_a_query_of_the_table_that_its_rows_go_to_is_refused(agent):
    url = "mysql://millrace@127.0.0.1/plant"
    source = {"id": "drop", "type": "sql", "url": url, "query": "select * from `orders` o"}
    output = {"id": "db", "type": "sql", "url": url, "table": "orders", "from": ["drop"]}
    agent.configure({"inputs": [source], "outputs": [output]})
    assert "would read its own rows" in agent.run("check", expect=2).stderr
    agent.configure({"inputs": [source], "outputs": [{**output, "table": "copies"}]}).run("check")


@pytest.mark.slow
@pytest.mark.parametrize("time", ["'2020-01-02 12:00:00'", "UTC_TIMESTAMP() + INTERVAL 9 HOUR"])
def test_more_rows_of_one_time_than_can_be_remembered_come_once(agent, mariadb, time):
    create(mariadb, "id INT PRIMARY KEY, updated DATETIME, KEY (updated, id)")
    mariadb.query(f"INSERT INTO orders SELECT seq, {time} FROM seq_1_to_110000")
    agent.configure(reading(mariadb, incremental="updated", overlap="1s"))
    load(agent)
    assert ids(load(agent)) == list(range(1, 110_001))
