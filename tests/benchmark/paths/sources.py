"""The same orders from every kind of input. Each function gives that input's settings."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import closing
from functools import cache
from typing import Any
from urllib.parse import parse_qs, urlsplit

from harness import Database, Mosquitto
from harness.endpoint import Answer, Call, Endpoint
from harness.inputs import wait_until_reading
from harness.kafka import PARTITIONS, Kafka

from .trial import Trial

Settings = dict[str, Any]
COLUMNS = ["id", "name", "city", "ordered", "quantity", "price"]
CITIES, PAGE = 300, 500


def _orders(count: int) -> Iterator[list[str]]:
    for id in range(count):
        mixed = id * 2654435761 % 2**32
        ordered = f"2027-01-01 {id // 3600 % 24:02}:{id // 60 % 60:02}:{id % 60:02}"
        who = [f"customer {mixed % 50_000}", f"city {mixed % CITIES}"]
        yield [str(id), *who, ordered, str(mixed % 99), f"{mixed % 9999 / 100:.2f}"]


@cache
def csv_lines(count: int) -> list[str]:
    return [",".join(row) + "\n" for row in [COLUMNS, *_orders(count)]]


@cache
def _json_lines(count: int) -> list[str]:
    return [json.dumps(dict(zip(COLUMNS, row, strict=True))) + "\n" for row in _orders(count)]


def _file(trial: Trial, name: str, lines: list[str]) -> Settings:
    return {"type": "file", "path": trial.agent.write(name, "".join(lines))}


def csv(trial: Trial) -> Settings:
    return _file(trial, "in.csv", csv_lines(trial.size))


def json_lines(trial: Trial) -> Settings:
    return _file(trial, "in.jsonl", _json_lines(trial.size))


def lines(trial: Trial) -> Settings:
    return _file(trial, "in.log", csv_lines(trial.size)[1:])


def small_files(trial: Trial) -> Settings:
    header, *rows = csv_lines(trial.size)
    for number, row in enumerate(rows):
        _file(trial, f"in/{number:06}.csv", [header, row])
    return {"type": "file", "path": "in/*.csv"}


def wide_csv(trial: Trial, rows: int) -> Settings:
    header = [f"column_{number}" for number in range(trial.size)]
    table = [header, *([str(row + cell) for cell in range(trial.size)] for row in range(rows))]
    return _file(trial, "in.csv", [",".join(row) + "\n" for row in table])


def http(trial: Trial) -> Settings:
    rows = _json_lines(trial.size)

    def page(call: Call) -> Answer:
        start = (int(parse_qs(urlsplit(call.path).query)["page"][0]) - 1) * PAGE
        return Answer(body=f'{{"list": [{",".join(rows[start : start + PAGE])}]}}'.encode())

    server = trial.enter_context(closing(Endpoint(page).start()))
    return {"type": "http", "url": server.url, "split": "$.list", "paging": {"by": "page"}}


def sql(trial: Trial, kind: type[Database], by: str | None) -> Settings:
    server, table = trial.servers[kind], trial.name
    server.query(
        f"CREATE TABLE {table} (id INT PRIMARY KEY, name TEXT, city TEXT, ordered TIMESTAMP,"
        " quantity INT, price DECIMAL(8, 2))"
    )
    rows = [str(tuple(row)) for row in _orders(trial.size)]
    for start in range(0, len(rows), 10_000):
        server.query(f"INSERT INTO {table} VALUES {','.join(rows[start : start + 10_000])}")
    server.query(f"CREATE INDEX {table}_ordered ON {table} (ordered, id)")
    if server.scheme == "postgres":
        server.query(f"GRANT SELECT ON {table} TO millrace; ANALYZE {table}")
    return {"type": "sql", "url": server.url, "table": table} | ({"incremental": by} if by else {})


def mqtt(trial: Trial) -> Settings:
    """The messages wait at the broker, in the session that a first run has opened."""
    broker = trial.servers[Mosquitto]
    settings = {"type": "mqtt", "url": broker.url, "topic": trial.name, "client_id": trial.name}
    wait_until_reading(trial.agent.start({"inputs": [{"id": "in", **settings}]}), "in")
    trial.agent.stop()
    publish = ["mosquitto_pub", "-h", "127.0.0.1", "-p", str(broker.port), "-q", "1", "-l"]
    messages = "".join(_json_lines(trial.size))
    subprocess.run([*publish, "-t", trial.name], input=messages, text=True, check=True)
    return settings


def kafka(trial: Trial) -> Settings:
    """Over all partitions, since the mock cluster keeps only the last 5 MB of each."""
    cluster = trial.enter_context(closing(Kafka().start()))
    for partition in range(PARTITIONS):
        cluster.send("in", _json_lines(trial.size)[partition::PARTITIONS], partition=partition)
    return {"type": "kafka", "brokers": cluster.address, "topic": "in"}
