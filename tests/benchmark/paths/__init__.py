"""Every input, transform, output, command and request, at a usual size and at ten times that."""

import re
import sys
import tempfile
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path

from harness.kafka import full_binary

from . import flows, plant, tools
from .trial import Cost, Scene, Servers, Trial

SCENES = [*flows.SCENES, *plant.SCENES, *tools.SCENES]
GROWTH = 10
# Caches and other programs move the CPU time of the same work by up to half.
MOST_GROWTH = 1.5 * GROWTH


@cache
def _with_kafka() -> Path:
    print("Kafka needs MILLRACE_FULL_BINARY, or else a release build of its own", file=sys.stderr)
    return full_binary(release=True)


def _costs(scene: Scene, size: int, binary: Path, disk: Path, servers: Servers) -> list[Cost]:
    with (
        tempfile.TemporaryDirectory(prefix="benchmark-", dir=disk) as folder,
        closing(Trial(Path(folder).resolve(), binary, size, servers)) as trial,
    ):
        scene.prepare(trial)
        return [measure(trial) for measure in scene.paths.values()]


def _row(name: str, scene: Scene, usual: Cost, large: Cost) -> str:
    ratio = large.cpu / usual.cpu
    is_missed = max(ratio, large.mib / usual.mib) > MOST_GROWTH
    times = " | ".join(f"{cost.cpu:.4f} ({cost.wall:.3f})" for cost in (usual, large))
    return (
        f"| {name} | {scene.size:,} {scene.unit} | {times} | {ratio:.1f} "
        f"| {usual.mib:.1f} | {large.mib:.1f} | {'MISSED' if is_missed else 'met'} |"
    )


def measure(binary: Path, disk: Path, only: str = "") -> str:
    """A Markdown table. `only` is a regular expression, looked for in "PATH, UNIT"."""
    lines = [
        "| Path | Usual size | CPU-seconds (wall) | At ten times | CPU ratio "
        "| Peak RSS, MiB | At ten times | Growth |",
        "|---|---|---|---|---|---|---|---|",
    ]
    with ExitStack() as stack:
        servers = Servers(stack)
        for scene in SCENES:
            paths = scene.paths.items()
            chosen = {name: it for name, it in paths if re.search(only, f"{name}, {scene.unit}")}
            if not chosen:
                continue
            scene = scene._replace(paths=chosen)
            sizes = scene.size, scene.size * GROWTH
            program = _with_kafka() if scene.needs_kafka else binary
            usual, large = (_costs(scene, size, program, disk, servers) for size in sizes)
            for name, *costs in zip(chosen, usual, large, strict=True):
                lines.append(_row(name, scene, *costs))
                print(lines[-1], file=sys.stderr)
    return "\n".join(lines)
