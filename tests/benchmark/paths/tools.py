"""The commands that need no running agent: `simulate`, `probe`, `demo` and `generate`."""

import time

from harness import Process, free_port
from harness.web import fetch

from ..steady import cpu_seconds, peak_mib
from .plant import write_files
from .trial import Cost, Measure, Scene, Trial, command

POLLS = 20


def _simulate(trial: Trial, tags: int, units: int = 1) -> tuple[Process, str]:
    """The simulator, and its link."""
    link, ids = f"tcp://127.0.0.1:{free_port()}", ",".join(map(str, range(1, units + 1)))
    write_files(trial, tags, rules=0, rows=0)
    trial.agent.configure({"devices": [{"id": "PLC", "link": link, "profile": "./profile.yaml"}]})
    arguments = "simulate", "./profile.yaml", "--link", link, "--unit", ids
    return trial.serve(*arguments, ready="Serving"), link


def _since_its_start(process: Process, began: float) -> Cost:
    cost = Cost(cpu_seconds(process), time.monotonic() - began, peak_mib(process))
    process.stop()
    return cost


def _serve_polls(trial: Trial) -> Cost:
    began, (simulator, _) = time.monotonic(), _simulate(trial, trial.size)
    for _poll in range(POLLS):
        trial.agent.run("read", "PLC")
    return _since_its_start(simulator, began)


def _probe(trial: Trial) -> Cost:
    _, link = _simulate(trial, 125)
    return command("probe", link, "--count", str(trial.size), prints="f32")(trial)


def _scan(trial: Trial) -> Cost:
    _, link = _simulate(trial, 1, units=trial.size)
    return command("probe", link, "--scan-units", f"1-{trial.size}", prints=str(trial.size))(trial)


def _demo(trial: Trial) -> Process:
    page = f"127.0.0.1:{trial.agent.web_port}"
    return trial.serve("demo", "--listen", page, ready="INJ-004  mold_temp=")


def _switch_uplink(trial: Trial) -> Cost:
    def switch() -> None:
        for number in range(trial.size):
            position = {"cut": number % 2 == 0}
            assert fetch(trial.agent, "/api/demo/uplink", body=position).json() == position

    return trial.during(switch, _demo(trial))


def _repeated(once: Measure) -> Measure:
    """For a command that has no input to grow."""

    def measure(trial: Trial) -> Cost:
        cpu, wall, mib = zip(*(once(trial) for _ in range(trial.size)), strict=True)
        return Cost(sum(cpu), sum(wall), max(mib))

    return measure


def _start_demo(trial: Trial) -> Cost:
    began = time.monotonic()
    return _since_its_start(_demo(trial), began)


GENERATED = {
    "config-schema": "devices",
    "profile-schema": "tags",
    "bash": "simulate",
    "zsh": "simulate",
    "fish": "simulate",
}
FIXED: dict[str, Measure] = {
    "`demo`, to its first readings": _start_demo,
    "`profile list`": command("profile", "list", prints="injection-moulding", times=1),
    **{
        f"`generate {what}`": command("generate", what, prints=holds, times=1)
        for what, holds in GENERATED.items()
    },
    "`generate man`": command("generate", "man", "--into", ".", prints="", times=1),
}


def _scene(size: int, unit: str, paths: dict[str, Measure]) -> Scene:
    return Scene(size, unit, lambda _: None, paths)


SCENES = [
    _scene(1900, "tags", {f"`simulate`, {POLLS} polls": _serve_polls}),
    _scene(12, "registers", {"`probe`": _probe}),
    _scene(24, "units", {"`probe --scan-units`": _scan}),
    _scene(20, "requests", {"`/api/demo/uplink`": _switch_uplink}),
    _scene(1, "run", {name: _repeated(once) for name, once in FIXED.items()}),
]
