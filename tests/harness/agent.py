"""The `millrace` binary, driven as a user drives it."""

import json
import os
import re
import signal
import socket
import subprocess
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import yaml

from .ports import free_port
from .process import Process, bound_to_us
from .tools import BINARY, service_environment
from .waiting import wait_until

Document = str | Mapping[str, Any]
Completed = subprocess.CompletedProcess[str]


def millrace(
    *arguments: str | Path | int,
    expect: int | None = 0,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    timeout: float = 120,
    binary: Path = BINARY,
) -> Completed:
    """Runs a command to its end. The exit code must be `expect`, unless that is None."""
    __tracebackhide__ = True
    result = subprocess.run(
        bound_to_us([binary, *arguments]),
        env={**os.environ, **(env or {})},
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
    )
    shown = f"millrace {' '.join(map(str, arguments))} exited with {result.returncode}"
    assert expect in (None, result.returncode), f"{shown}:\n{result.stdout}{result.stderr}"
    return result


def _as_text(document: Document) -> str:
    if isinstance(document, str):
        return document
    # The detour through JSON turns paths into text, and repeated objects into copies.
    plain = json.loads(json.dumps(document, default=str))
    return yaml.safe_dump(plain, sort_keys=False, allow_unicode=True)


class Agent:
    """A folder with a config, and the `millrace run` that is started and stopped on it."""

    process: Process

    def __init__(self, folder: Path, binary: Path = BINARY) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.dir = folder
        self.binary = binary
        self.config_path = folder / "millrace.yaml"
        self.store_dir = folder / "data"
        self.web_port = free_port()
        self.url = f"http://127.0.0.1:{self.web_port}"
        self.env = service_environment()
        self._runs: list[Process] = []

    def write(self, name: str, document: Document) -> Path:
        """Saves a file beside the config, in one step. A dict becomes YAML."""
        path, partial = self.dir / name, self.dir / ".partial"
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_text(_as_text(document), encoding="utf-8")
        return partial.replace(path)

    def configure(self, config: Document) -> Self:
        """Saves the config, adding `gateway: test`, `store_dir` and `web_port` where it is silent.

        Text gets whole missing sections only, at its end, so that line numbers hold.
        """
        sections = {"store": {"path": "data"}, "web": {"listen": f"127.0.0.1:{self.web_port}"}}
        defaults = {"gateway": "test", **sections}
        if isinstance(config, str):
            given = re.findall(r"^(\w+):", config, re.MULTILINE)
            missing = {key: value for key, value in defaults.items() if key not in given}
            config += f"\n{_as_text(missing)}" if missing else ""
        else:
            merged = {key: {**value, **config.get(key, {})} for key, value in sections.items()}
            self.store_dir = self.dir / merged["store"]["path"]
            config = {**defaults, **config, **merged}
        self.write(self.config_path.name, config)
        return self

    def start(self, config: Document | None = None, wait: bool = True) -> Self:
        if config is not None:
            self.configure(config)
        self.process = Process([self.binary, "run", "-c", self.config_path], self.env)
        self._runs.append(self.process)
        if wait:
            # Asked sooner, `status` would open the store itself and lock the agent out.
            self.process.wait_until(self._accepts_commands, "its control socket")
            self.status()
        return self

    def _accepts_commands(self) -> bool:
        if not self.store_dir.exists():
            return False
        # The real path may be too long for a socket's address.
        folder = os.open(self.store_dir, os.O_PATH)
        try:
            with socket.socket(socket.AF_UNIX) as control:
                return control.connect_ex(f"/proc/self/fd/{folder}/control.sock") == 0
        finally:
            os.close(folder)

    def stop(self) -> None:
        """SIGTERM, which must give exit code 0."""
        code = self.process.stop()
        assert code == 0, f"the agent exited with {code}"

    def kill(self) -> None:
        assert self.process.running, "the agent had already exited"
        self.process.kill()

    def restart(self) -> None:
        self.stop()
        self.start()

    def reload(self, config: Document | None = None) -> None:
        """SIGHUP. It does not wait for the effect."""
        if config is not None:
            self.configure(config)
        self.process.send_signal(signal.SIGHUP)

    def run(self, *arguments: str | Path | int, expect: int | None = 0) -> Completed:
        """Any command, with `-c` and this config added."""
        __tracebackhide__ = True
        command = [*arguments, "-c", self.config_path]
        return millrace(*command, expect=expect, env=self.env, binary=self.binary)

    def status(self) -> Any:
        return json.loads(self.run("status", "--json").stdout)

    def records(self, pattern: str) -> list[Any]:
        """The complete lines of the JSON-lines files that match, such as "out/*.jsonl"."""
        files = sorted(self.dir.glob(pattern))
        return [json.loads(line) for file in files for line in file.read_bytes().split(b"\n")[:-1]]

    @property
    def log(self) -> str:
        """What every run so far has printed."""
        return "".join(run.log for run in self._runs)

    def wait_for_log(self, text: str) -> None:
        wait_until(lambda: text in self.log, f"{text!r} in the agent's log")

    def fake_clock(self, time: str = "+0") -> "FakeClock":
        """Gives later runs and commands a wall clock that the test can step."""
        clock = FakeClock(self.dir / ".clock", time)
        self.env.update(clock.env)
        return clock


class FakeClock:
    """libfaketime on the wall clock alone."""

    def __init__(self, file: Path, time: str) -> None:
        self._file = file
        self.env = {
            "LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
            "FAKETIME_TIMESTAMP_FILE": str(file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }
        self.set(time)

    def set(self, time: str) -> None:
        """An offset from the true time, such as "+11h" or "-3600"."""
        partial = self._file.with_suffix(".partial")
        partial.write_text(f"{time}\n")
        partial.replace(self._file)

    def jump_to(self, moment: str) -> None:
        """The clock runs on from `moment`, such as "2027-03-28T05:59:55+02:00"."""
        offset = datetime.fromisoformat(moment) - datetime.now(UTC)
        self.set(f"{offset.total_seconds():+.3f}")
