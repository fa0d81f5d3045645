"""Measures Millrace beside a bare libmodbus loop, and prints a Markdown table for each workload."""

import argparse
import os
import re
import resource
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness.tools import ROOT, TARGET

from . import drain, floor, history, hot_code, millrace, paths, peers, rows, sizes
from .figures import Figure, Figures, summary, table
from .workloads import DEFAULT_WORKLOADS, VARIANTS, WORKLOADS, Workload

NAMES = [*WORKLOADS, "variants", "drain", "history", "rows", "paths", "sizes"]
WITH_PEERS = [WORKLOADS["small"], WORKLOADS["plant"]]
VARIANT_FIGURES = [
    *(Figure.RATE, Figure.CPU, Figure.CPU_OVER_FLOOR, Figure.MEMORY, Figure.WRITTEN),
    *(Figure.SEALED, Figure.MISSED_POLLS, Figure.LOST_VALUES),
]


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tests/benchmark/run", description=__doc__, allow_abbrev=False)
    names = (
        f"`all`, `hot-code`, or any of {', '.join(NAMES)} (default: {', '.join(DEFAULT_WORKLOADS)})"
    )
    parser.add_argument("workloads", nargs="*", default=DEFAULT_WORKLOADS, help=names)
    builds = "default: a fresh release build; for Kafka's paths, set MILLRACE_FULL_BINARY"
    parser.add_argument("--binary", type=Path, help=builds)
    parser.add_argument("--seconds", type=float, default=60, help="of steady polling (default: 60)")
    parser.add_argument(
        "--disk", type=Path, default=TARGET, help="a folder for the store (default: target)"
    )
    parser.add_argument("--peers", action="store_true", help="install and measure the peers too")
    parser.add_argument("--only", default="", help="a regular expression for the rows of `paths`")
    options = parser.parse_args()
    if options.workloads == ["all"]:
        options.workloads = NAMES
    if unknown := set(options.workloads) - {*NAMES, "hot-code"}:
        parser.error(f"no workload is called {unknown.pop()}; choose {names}")
    return options


def _build(profile: str, *features: str) -> Path:
    """With its symbols, for `hot-code` and for profilers."""
    command = ["cargo", "rustc", "--package", "millrace", "--bin", "millrace", "--profile", profile]
    subprocess.run([*command, *features, "--", "-C", "strip=none"], cwd=ROOT, check=True)
    return TARGET / profile / "millrace"


def _machine() -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = f"{len(os.sched_getaffinity(0))} × {models[0] if models else os.uname().machine}"
    return f"{cores}, Linux {os.uname().release}, load average {os.getloadavg()[0]:.1f}"


def _compare(workload: Workload, binary: Path, options: argparse.Namespace) -> dict[str, Figures]:
    if workload.drains:
        return {"Millrace": millrace.measure(workload, options.seconds, binary, options.disk)}
    rivals = peers.PEERS if options.peers and workload in WITH_PEERS else {}
    contenders: dict[str, Callable[[Workload, float], Figures]] = {
        "Millrace": partial(millrace.measure, binary=binary, disk=options.disk),
        "Floor": floor.measure,
        **rivals,
    }
    columns = {}
    for name, measure in contenders.items():
        print(f"Measuring {name} on {workload}", file=sys.stderr)
        columns[name] = measure(workload, options.seconds)

    ours = columns["Millrace"]
    ours[Figure.CPU_OVER_FLOOR] = ours[Figure.CPU] / columns["Floor"][Figure.CPU]
    if rivals:
        best = min(columns[name][Figure.CPU] for name in rivals)
        ours[Figure.CPU_OVER_PEER] = ours[Figure.CPU] / best
    return columns


def _measure(name: str, binary: Path, options: argparse.Namespace) -> str:
    match name:
        case "variants":
            ours = {key: _compare(it, binary, options)["Millrace"] for key, it in VARIANTS.items()}
            return summary(ours, VARIANT_FIGURES)
        case "drain":
            return drain.measure(options.seconds, binary, options.disk)
        case "history":
            return history.measure(binary, options.disk)
        case "paths":
            return paths.measure(binary, options.disk, options.only)
        case "sizes":
            return sizes.measure()
        case "minimal":
            binary = _build("small", "--no-default-features")
        case "hot-code":
            return hot_code.write(binary, options.disk)
        case "rows":
            return rows.measure(binary, options.disk)
    workload = WORKLOADS[name]
    figures = table(_compare(workload, binary, options), "Millrace", workload.targets)
    return f"{name.title()}: {workload}, for {options.seconds:g} s\n\n{figures}"


def main() -> None:
    options = _options()
    binary = options.binary.resolve() if options.binary else _build("release")
    options.disk.mkdir(parents=True, exist_ok=True)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    print(_machine(), flush=True)
    for name in options.workloads:
        print(f"\n{_measure(name, binary, options)}", flush=True)


main()
