"""One agent at one size, and what its work, a command or a request costs."""

import re
import resource
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from harness import Agent, Process, Server
from harness.ports import is_listening
from harness.process import bound_to_us
from harness.web import fetch

from ..steady import cpu_seconds, peak_mib

S = TypeVar("S", bound=Server)
PATIENCE = 120


class Cost(NamedTuple):
    cpu: float
    wall: float
    mib: float


class Servers:
    """Each is started when it is first needed."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._started: dict[type[Server], Server] = {}

    def __getitem__(self, kind: type[S]) -> S:
        if kind not in self._started:
            self._started[kind] = self._stack.enter_context(closing(kind())).start()
        return cast(S, self._started[kind])


class Trial(ExitStack):
    def __init__(self, folder: Path, binary: Path, size: int, servers: Servers) -> None:
        super().__init__()
        self.agent, self.size, self.servers = Agent(folder, binary), size, servers
        self.name = f"t{time.monotonic_ns()}"
        """For a table, index or topic that no other trial has."""

    def close(self) -> None:
        if self._is_running():
            self.agent.kill()
        super().close()

    def _is_running(self) -> bool:
        return hasattr(self.agent, "process") and self.agent.process.running

    def count(self, metric: str) -> int:
        """The sum of a metric's samples."""
        page = fetch(self.agent, "/metrics").body.decode()
        return sum(map(int, re.findall(rf"^millrace_{metric}\b.* (\d+)$", page, re.MULTILINE)))

    def wait(self, condition: Callable[[], object]) -> None:
        """Asks often enough to time the wait, and seldom enough to cost the agent little."""
        began = time.monotonic()
        while not condition():
            waited = time.monotonic() - began
            assert self._is_running() and waited < PATIENCE, self.agent.log[-4000:]
            time.sleep(0.02 + waited / 20)

    def start(self, is_done: Callable[[], object]) -> None:
        self.agent.start(wait=False)
        self.wait(lambda: is_listening(self.agent.web_port) and is_done())

    def run_until(self, is_done: Callable[[], object]) -> Cost:
        """With a clean stop, which commits what waits. The CPU includes a Python transform's."""
        began, cpu = time.monotonic(), _cpu_of_children()
        self.start(is_done)
        mib = peak_mib(self.agent.process)
        self.agent.stop()
        return Cost(_cpu_of_children() - cpu, time.monotonic() - began, mib)

    def serve(self, *arguments: str | Path, ready: str) -> Process:
        """A command that runs for the rest of the trial, once it has printed `ready`."""
        folder = self.agent.dir
        process = Process([self.agent.binary, *arguments], {"TMPDIR": str(folder)}, folder)
        self.callback(process.kill)
        process.wait_until(lambda: ready in process.log, ready, PATIENCE)
        return process

    def during(self, work: Callable[[], object], process: Process | None = None) -> Cost:
        """What `process`, or else the running agent if there is one, spends meanwhile."""
        process = process or (self.agent.process if self._is_running() else None)
        if process:
            Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # forgets the peak so far
        began, cpu = time.monotonic(), cpu_seconds(process) if process else 0
        work()
        wall = time.monotonic() - began
        if not process:
            return Cost(0, wall, 0)
        return Cost(cpu_seconds(process) - cpu, wall, peak_mib(process))

    def command(self, *arguments: str, prints: str) -> Cost:
        """Its own cost, plus the agent's if it asks that. Its output must hold `prints`."""
        output, peak = self.agent.dir / "stdout", self.agent.dir / "peak"
        config = [] if arguments[0] in ("profile", "generate") else ["-c", "millrace.yaml"]
        # A child of Python would start with Python's peak.
        line = bound_to_us(["time", "-f", "%M", "-o", peak, self.agent.binary, *arguments, *config])

        def run() -> None:
            with output.open("w") as file:
                result = subprocess.run(
                    line, cwd=self.agent.dir, stdout=file, stderr=file, timeout=PATIENCE
                )
            assert result.returncode == 0, f"{arguments}: {output.read_text()[-2000:]}"

        before = _cpu_of_children()
        agent = self.during(run)
        cpu = _cpu_of_children() - before
        assert prints in output.read_text(), f"{arguments}: {output.read_text()[-2000:]}"
        if arguments[0] in ("check", "profile", "generate"):
            agent = Cost(0, agent.wall, 0)
        return Cost(agent.cpu + cpu, agent.wall, agent.mib + int(peak.read_text()) / 1024)

    def request(self, path: str, holds: str, body: Any = None) -> Cost:
        def ask() -> None:
            reply = fetch(self.agent, path, body=body)
            assert reply.status == 200 and holds.encode() in reply.body, (path, reply.body[:2000])

        return self.during(ask)


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


Measure = Callable[[Trial], Cost]


class Scene(NamedTuple):
    """Paths that are measured one after another, after one preparation for each size."""

    size: int
    unit: str
    prepare: Callable[[Trial], object]
    paths: dict[str, Measure]
    needs_kafka: bool = False


def command(*arguments: str, prints: str, times: int = 3) -> Measure:
    """The cheapest of several runs."""
    return lambda trial: min(trial.command(*arguments, prints=prints) for _ in range(times))


def request(path: str, holds: str, body: Any = None, times: int = 5) -> Measure:
    """The cheapest of several requests."""
    return lambda trial: min(trial.request(path, holds, body) for _ in range(times))
