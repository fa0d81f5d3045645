"""Commands and requests, as devices, tags, rules and history grow."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

from harness.history import load_history
from harness.shifts import REPORT

from ..devices import Devices
from ..workloads import Workload
from .trial import Cost, Measure, Scene, Trial, command, request

DEVICE = "PLC-000"


def _tags(count: int) -> list[str]:
    return [f"value_{address}" for address in range(count)]


def write_files(trial: Trial, tags: int, rules: int, rows: int) -> None:
    """A profile whose alarms are all active, its register sheet, and readings for `alarm test`."""
    names = _tags(tags)
    profile = {
        "addressing": "wire",
        "tags": [{"name": name, "address": at, "type": "u16"} for at, name in enumerate(names)],
        "alarms": [{"name": f"rule_{at}", "when": f"{names[at]} > 0"} for at in range(rules)],
    }
    trial.agent.write("profile.yaml", profile)
    sheet = [f"Value {at},{at},UINT16,0.1,V\n" for at in range(tags)]
    trial.agent.write("sheet.csv", "".join(["Name,Address,Type,Multiplier,Unit\n", *sheet]))
    readings = [",".join([str(row // 50 % 2)] * tags) for row in range(rows)]
    trial.agent.write("readings.csv", "\n".join([",".join(names), *readings, ""]))


def _is_polled(trial: Trial, devices: int) -> bool:
    return trial.count("device_up") == devices


def _prepare(
    trial: Trial, devices: int = 1, tags: int = 20, rules: int = 5, history: int = 0
) -> None:
    """A running agent with a shift behind it. It polls once, so that it is idle when asked."""
    agent, began = trial.agent, datetime.now(UTC) - timedelta(hours=12)
    write_files(trial, tags, rules, history)
    machines = trial.enter_context(closing(Devices(Workload(devices, tags, 0, {}))))
    start, change = f"{began:%H:%M}", f"{began + timedelta(hours=11):%H:%M}"
    config = {
        "devices": [
            {"id": id, "link": f"tcp://127.0.0.1:{port}", "profile": "./profile.yaml", "poll": "1h"}
            for id, port in zip(machines.ids, machines.ports, strict=True)
        ],
        "timezone": "UTC",
        "shifts": [
            {"name": "past", "start": start, "end": change},
            {"name": "running", "start": change, "end": start},
        ],
        "reports": [REPORT],
        "outputs": [{"id": "archive", "type": "file", "path": "out.jsonl", "kinds": ["alarm"]}],
    }
    agent.configure(config).fake_clock("-12h")
    trial.run_until(lambda: _is_polled(trial, devices))
    agent.env.clear()
    if history:
        first = int(began.timestamp() + 60) * 1000
        values = (",".join(str(it * tag % 997) for tag in range(tags)) for it in range(history))
        rows = (f"{DEVICE},{first + second * 1000},{row}" for second, row in enumerate(values))
        load_history(agent.store_dir, "\n".join([",".join(["device", "ms", *_tags(tags)]), *rows]))
    trial.start(lambda: _is_polled(trial, devices) and any(agent.dir.glob("reports/*.csv")))


def _restart(trial: Trial) -> Cost:
    devices = trial.count("device_up")
    trial.agent.stop()
    cost = trial.run_until(lambda: _is_polled(trial, devices))
    trial.start(lambda: _is_polled(trial, devices))
    return cost


def _reload(trial: Trial) -> Cost:
    def reload() -> None:
        trial.agent.reload()
        trial.wait(lambda: "the config was reloaded" in trial.agent.log)

    return trial.during(reload)


def _past_report(trial: Trial) -> Cost:
    day = next(trial.agent.dir.glob("reports/*_past.csv")).name[:10].replace(".", "-")
    return request(f"/api/reports/csv?date={day}&shift=past", DEVICE)(trial)


def _once_shelved(unshelve: Measure) -> Measure:
    def measure(trial: Trial) -> Cost:
        trial.request("/api/alarms/shelve", "shelved", ALARM)
        return unshelve(trial)

    return lambda trial: min(measure(trial) for _ in range(3))


def _with_devices(trial: Trial) -> None:
    _prepare(trial, devices=trial.size)


def _with_rules(trial: Trial) -> None:
    _prepare(trial, tags=trial.size, rules=trial.size, history=100)


ALARM = {"device_id": DEVICE, "alarm": "rule_1"}
GROUPED = "SELECT device_id, avg(value_1) FROM readings GROUP BY 1"

OF_ANY_PLANT: dict[str, Measure] = {
    "`run`, one poll and a stop": _restart,
    "Reload": _reload,
    "`check`": command("check", prints=DEVICE),
    "`check --connect`": command("check", "--connect", prints=DEVICE),
    "`status`": command("status", prints=DEVICE),
    "`read`": command("read", DEVICE, prints="value_1"),
    "`query`, grouped": command("query", GROUPED, prints=DEVICE),
    "`report`": command("report", prints="past.csv"),
    "`report --print`": command("report", "--print", prints=DEVICE),
    "`report --running`": command("report", "--running", prints=DEVICE),
    "`alarm list`": command("alarm", "list", prints="rule_1"),
    "`alarm ack`": command("alarm", "ack", DEVICE, "rule_2", prints="rule_2", times=1),
    "`alarm ack --all`": command("alarm", "ack", "--all", prints="rule_1", times=1),
    "`alarm shelve`": command("alarm", "shelve", *ALARM.values(), prints="rule_1"),
    "`alarm unshelve`": _once_shelved(
        command("alarm", "unshelve", *ALARM.values(), prints="rule_1", times=1)
    ),
    "`/health`": request("/health", "status"),
    "`/metrics`": request("/metrics", DEVICE),
    "`/api/status`": request("/api/status", DEVICE),
    "`/api/devices`": request("/api/devices", "value_1"),
    "`/api/alarms`": request("/api/alarms", "rule_1"),
    "`/api/alarms/history`": request("/api/alarms/history", "rule_"),
    "`/api/alarms/shelve`": request("/api/alarms/shelve", "shelved", ALARM),
    "`/api/alarms/unshelve`": _once_shelved(
        request("/api/alarms/unshelve", "unshelved", ALARM, times=1)
    ),
    "`/api/shift`": request("/api/shift", DEVICE),
    "`/api/shift/csv`": request("/api/shift/csv", DEVICE),
    "`/api/reports/csv`": _past_report,
}
# In scenes of its own, since `alarm ack --all` leaves it nothing to do.
ACKNOWLEDGE = {
    "`/api/alarms/acknowledge`": request("/api/alarms/acknowledge", "rule_1", {}, times=1)
}
OF_DEVICES = {
    "`report --list`": command("report", "--list", prints="past"),
    "`backlog list`": command("backlog", "list", prints="archive"),
    "`/`": request("/", "<html"),
    "`/health/ID`": request(f"/health/{DEVICE}", "status"),
    "`/api/reports`": request("/api/reports", "past"),
    "`/api/log`": request("/api/log", "rule_"),
}
TREND = f"/api/devices/{DEVICE}/trend?tags=value_1,value_2&last=13h"
OF_A_DEVICE = {
    "`alarm test` of a CSV": command("alarm", "test", DEVICE, "readings.csv", prints="fired"),
    "`alarm test` of history": command("alarm", "test", DEVICE, "--from", "13h", prints="rule_1"),
    "`query`, all": command("query", "SELECT * FROM readings", prints="value_1"),
    "`/api/devices/ID/trend`": request(TREND, "mean"),
}
OF_TAGS = {
    "`profile show`": command("profile", "show", "./profile.yaml", prints="value_1"),
    "`profile import`": command(
        "profile", "import", "sheet.csv", "--addressing", "wire", prints="alue_1"
    ),
    "`/api/devices/ID`": request(f"/api/devices/{DEVICE}", "value_1"),
}

SCENES = [
    *(Scene(50, "devices", _with_devices, it) for it in (OF_ANY_PLANT | OF_DEVICES, ACKNOWLEDGE)),
    # Ten times the larger is near a profile's limit, where even a cheap search of all tags shows.
    *(
        Scene(size, "tags and rules", _with_rules, paths)
        for size in (190, 1900)
        for paths in (OF_ANY_PLANT | OF_A_DEVICE | OF_TAGS, ACKNOWLEDGE)
    ),
    Scene(3600, "readings", lambda it: _prepare(it, history=it.size), OF_A_DEVICE),
]
