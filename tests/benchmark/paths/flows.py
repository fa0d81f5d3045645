"""Rows on their way through inputs, transforms, outputs and jobs.

A transform or an output is fed from a CSV file, so its figures include those of that input.
"""

import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from harness import Database, Mosquitto, MySQL, OpenSearch, PostgreSQL, SerialLine
from harness.endpoint import Answer, Endpoint
from harness.inputs import wait_until_reading
from harness.kafka import Kafka
from harness.mail import MailServer

from . import sources
from .sources import Settings
from .trial import Cost, Measure, Scene, Trial, command

Part = Callable[[Trial], Settings]
ROWS, WIDE_ROWS = 20_000, 200

STEPS: dict[str, Any] = {
    "rename": {"name": "customer", "city": "town"},
    "select": ["id", "price", "name"],
    "drop": ["city"],
    "default": {"site": "north"},
    "require": ["id", "name"],
    "filter": "quantity >= 0 && price < 100",
    "cast": {"id": "int", "price": "decimal", "quantity": "float"},
    "parse_time": {"field": "ordered"},
    "mask": {"field": "name", "keep_end": 2},
    "lookup": {"field": "city", "values": {f"city {it}": it for it in range(sources.CITIES)}},
    "split": {"field": "name", "into": ["title", "number"]},
    "drop_duplicates": ["id"],
    "script": "record.total = parse_int(record.quantity) * parse_float(record.price); record",
    "python": {"file": "step.py"},
}
HELPERS = """
record.name = regex_replace(record.name, "[0-9]+", "#");
record.day = format_time(parse_time(record.ordered), "yyyy-MM-dd");
record
"""
PYTHON = "def transform(rows):\n    return [{'site': 'north', **row} for row in rows]\n"


def _file(path: str) -> Part:
    return lambda _: {"type": "file", "path": path}


def _http(trial: Trial, payload: str) -> Settings:
    server = trial.enter_context(closing(Endpoint().start()))
    return {"type": "http", "url": server.url, "payload": payload}


def _mqtt(trial: Trial) -> Settings:
    return {"type": "mqtt", "url": trial.servers[Mosquitto].url}


def _kafka(trial: Trial) -> Settings:
    cluster = trial.enter_context(closing(Kafka().start()))
    return {"type": "kafka", "brokers": cluster.address, "topic": "out"}


def _refusing(trial: Trial) -> Settings:
    server = trial.enter_context(closing(Endpoint(lambda _: Answer(503)).start()))
    return {"type": "http", "url": server.url}


def _sql(trial: Trial, kind: type[Database]) -> Settings:
    return {"type": "sql", "url": trial.servers[kind].url, "table": trial.name}


def _opensearch(trial: Trial) -> Settings:
    url = f"http://127.0.0.1:{trial.servers[OpenSearch].port}"
    return {"type": "elasticsearch", "url": url, "index": trial.name}


def _mail(trial: Trial) -> Settings:
    server = trial.enter_context(closing(MailServer().start()))
    people = {"sender": "gateway@example.com", "to": ["plant@example.com"]}
    return {"type": "mail", "url": server.url, "throttle": "1ms", **people}


def _chat(trial: Trial) -> Settings:
    server = trial.enter_context(closing(Endpoint().start()))
    return {"type": "chat", "service": "slack", "url": server.url, "throttle": "1ms"}


def _configure(
    trial: Trial,
    source: Part = sources.csv,
    step: Settings | Part | None = None,
    output: Part | None = None,
    **sections: Any,
) -> None:
    trial.agent.write("step.py", PYTHON)
    steps = [step(trial) if callable(step) else step] if step else []
    inputs = [{"id": "in", "transforms": steps, **source(trial)}]
    outputs = [{"id": "out", "from": ["in"], "kinds": ["row"], **output(trial)}] if output else []
    trial.agent.configure({"inputs": inputs, "outputs": outputs, **sections})


def _flow(name: str, size: int = ROWS, unit: str = "rows", rows: int = 0, **parts: Any) -> Scene:
    """Until all rows are stored, or delivered. `rows` is their number, unless that is the size."""
    metric = "output_delivered_records_total" if "output" in parts else "input_written_rows_total"

    def measure(trial: Trial) -> Cost:
        return trial.run_until(lambda: trial.count(metric) == (rows or trial.size))

    return Scene(size, unit, partial(_configure, **parts), {name: measure})


def _wide(name: str, **parts: Any) -> Scene:
    source = partial(sources.wide_csv, rows=WIDE_ROWS)
    return _flow(name, 90, "columns", WIDE_ROWS, source=source, **parts)


def _on_every_column(trial: Trial, step: str, setting: object) -> Settings:
    names = [f"column_{number}" for number in range(trial.size)]
    return {step: names if setting is None else dict.fromkeys(names, setting)}


def _lookup_file(trial: Trial) -> Settings:
    trial.agent.write("table.csv", "".join(sources.csv_lines(trial.size)))
    return {"lookup": {"field": "id", "file": "table.csv", "column": "name"}}


def _serial(trial: Trial) -> Cost:
    line = trial.enter_context(closing(SerialLine().start()))
    _configure(trial, lambda _: {"type": "serial", "port": line.agent_end, "baud": 115200})
    wait_until_reading(trial.agent.start(), "in")
    time.sleep(0.3)  # a line that comes as the port opens is left out

    def send() -> None:
        line.device_end.write_text("".join(sources.csv_lines(trial.size)[1:]))
        trial.wait(lambda: trial.count("input_written_rows_total") == trial.size)

    return trial.during(send)


def _start(metric: str, **parts: Any) -> Callable[[Trial], object]:
    def prepare(trial: Trial) -> None:
        _configure(trial, **parts)
        trial.run_until(lambda: trial.count(metric) == trial.size)
        trial.agent.start()

    return prepare


def _edit_file(trial: Trial) -> Cost:
    header, _, *rest = sources.csv_lines(trial.size)
    written = trial.count("input_written_rows_total")

    def edit() -> None:
        trial.agent.write("in.csv", "".join([header, "0,someone else,,,,\n", *rest]))
        trial.wait(lambda: trial.count("input_written_rows_total") == written + 1)

    return trial.during(edit)


def _change_files(trial: Trial, change: Callable[[Path, str], object]) -> Cost:
    """Every file gets another row while the agent is stopped."""
    written = trial.count("input_written_rows_total")
    trial.agent.stop()
    for path in list(trial.agent.dir.glob("in/*.csv")):
        change(path, f"id,name\n{written},{path.stem}\n")
    cost = trial.run_until(lambda: trial.count("input_written_rows_total") == written + trial.size)
    trial.agent.start()
    return cost


def _replace(path: Path, text: str) -> None:
    path.with_suffix(".new").write_text(text)
    path.with_suffix(".new").replace(path)


def _retry_rejects(trial: Trial) -> Cost:
    _configure(trial)
    trial.agent.reload()
    trial.agent.wait_for_log("the config was reloaded")
    cost = trial.command("rejects", "retry", prints="")
    assert trial.count("store_rejects") == 0
    return cost


def _remove_output(trial: Trial) -> None:
    """Leaves every row owed to `out`. Its successor `new` can send none either."""
    _start("output_backlog_records", output=_refusing)(trial)
    trial.agent.stop()
    _configure(trial, output=lambda it: _refusing(it) | {"id": "new"})
    trial.agent.start()


def _backlog(trial: Trial, arguments: list[str]) -> Cost:
    return trial.command("backlog", *arguments, prints=f"{trial.size} records")


def _drop_rejects(trial: Trial) -> Cost:
    return trial.command("rejects", "drop", "--all", prints=f"{trial.size} dropped")


def _metric(trial: Trial) -> Cost:
    """Each minute's rows close the window before."""
    values = {"orders": "count()", "latest": "last(name)"}
    metric = {"id": "sums", "from": ["in"], "time": "ordered", "window": "1m", "values": values}
    output = {"id": "out", "type": "file", "path": "out.jsonl", "kinds": ["metric"]}
    inputs = [{"id": "in", **sources.csv(trial)}]
    trial.agent.configure({"inputs": inputs, "metrics": [metric], "outputs": [output]})
    closed = (trial.size - 3) // 60
    return trial.run_until(lambda: trial.count("output_delivered_records_total") >= closed)


def _query(sql: str, prints: str) -> Measure:
    return command("query", sql, prints=prints, times=1)


JOBS = [{"id": "load", "steps": [{"input": "in"}]}]
REJECT_ALL = _start("store_rejects", step={"require": ["absent"]})
SERVERS: list[type[Database]] = [MySQL, PostgreSQL]

SCENES = [
    _flow("Input: CSV"),
    _wide("Input: CSV"),
    _flow("Input: CSV", 200, "files", source=sources.small_files),
    _flow("Input: JSON lines", source=sources.json_lines),
    _flow("Input: lines", source=sources.lines),
    _flow("Input: HTTP, paged", source=sources.http),
    *(
        _flow(f"Input: {kind.__name__}{how}", 8000, source=partial(sources.sql, kind=kind, by=by))
        for kind in SERVERS
        for how, by in {"": None, ", incremental": "ordered"}.items()
    ),
    _flow("Input: MQTT", 3000, "messages", source=sources.mqtt),
    _flow("Input: Kafka", 8000, "messages", source=sources.kafka)._replace(needs_kafka=True),
    Scene(400, "lines", lambda _: None, {"Input: serial": _serial}),
    *(_flow(f"Transform: {name}", step={name: step}) for name, step in STEPS.items()),
    _flow("Transform: script with regex and times", step={"script": HELPERS}),
    _flow("Transform: lookup", 5000, "rows and entries", step=_lookup_file),
    *(
        _wide(f"Transform: {step}", step=partial(_on_every_column, step=step, setting=setting))
        for step, setting in {"cast": "int", "default": 0, "require": None}.items()
    ),
    _wide("Transform: python", step={"python": {"file": "step.py"}}),
    _wide("Transform: script", step={"script": "record.sum = record.column_1 * 2; record"}),
    Scene(8000, "rows", lambda _: None, {"Metric over windows": _metric}),
    _flow("Output: JSON lines", output=_file("out.jsonl")),
    _flow("Output: CSV", output=_file("out.csv")),
    _wide("Output: CSV", output=_file("out.csv")),
    _flow("Output: 300 files", 5000, output=_file("out/{city}.jsonl")),
    _flow("Output: files", 100, "files", output=_file("out/{id}.jsonl")),
    _flow("Output: HTTP, one by one", 300, output=partial(_http, payload="record")),
    _flow("Output: HTTP, arrays", output=partial(_http, payload="array")),
    _flow("Output: MQTT", output=_mqtt),
    _flow("Output: Kafka", output=_kafka)._replace(needs_kafka=True),
    *(_flow(f"Output: {it.__name__}", 8000, output=partial(_sql, kind=it)) for it in SERVERS),
    _wide("Output: PostgreSQL", output=partial(_sql, kind=PostgreSQL)),
    _flow("Output: OpenSearch", 5000, output=_opensearch),
    _flow("Output: mail", 2000, output=_mail),
    _flow("Output: chat", 2000, output=_chat),
    Scene(
        ROWS,
        "rows",
        partial(_configure, output=_file("out.jsonl"), jobs=JOBS),
        {
            "`preview --all`": command("preview", "in", "--all", prints='"id":"99"', times=1),
            "`job run`": command("job", "run", "load", prints="succeeded", times=1),
            "`job history`": command("job", "history", prints="load"),
            "`status`, agent stopped": command("status", prints="out"),
        },
    ),
    Scene(
        8000,
        "rows",
        _start("input_written_rows_total"),
        {
            "`query`, all": _query('SELECT * FROM "in"', "customer"),
            "`query`, grouped": _query('SELECT city, sum(price) FROM "in" GROUP BY 1', "city 0"),
            "Input: CSV, edited": _edit_file,
        },
    ),
    Scene(
        200,
        "files",
        _start("input_written_rows_total", source=sources.small_files),
        {
            "Input: CSV, overwritten": partial(_change_files, change=Path.write_text),
            "Input: CSV, replaced": partial(_change_files, change=_replace),
        },
    ),
    *(
        Scene(ROWS, "rows", _remove_output, {f"`backlog {it[0]}`": partial(_backlog, arguments=it)})
        for it in [["move", "out", "new"], ["drop", "out"]]
    ),
    Scene(500, "rejects", REJECT_ALL, {"`rejects drop`": _drop_rejects}),
    Scene(
        500,
        "rejects",
        REJECT_ALL,
        {
            "`rejects list`": command("rejects", "list", prints="absent"),
            "`rejects retry`": _retry_rejects,
        },
    ),
]
