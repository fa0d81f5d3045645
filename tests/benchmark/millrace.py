"""Millrace with default settings: steady polling, then alarms, then an outage and its drain."""

import math
import signal
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from itertools import cycle
from pathlib import Path
from typing import Any

from harness import Agent, Authority, Mosquitto, Proxy, wait_until

from . import history, steady
from .devices import Devices
from .figures import Figure, Figures
from .subscribers import Alarms, CompressedReadings, Readings
from .workloads import Workload

ALARM = "too_high"
RELOADS = 10


def _save_profile(agent: Agent, workload: Workload, limit: int = 20_000) -> None:
    names = workload.tags
    tags = [
        {"name": name, "address": address, "type": workload.type if address > 1 else "u16"}
        for address, name in zip(workload.addresses, names, strict=True)
    ]
    alarms = [
        {"name": f"{ALARM}{number or ''}", "when": f"{tag} > {limit}", "level": "critical"}
        for number, tag in zip(range(workload.rules), cycle(names[1:]))
    ]
    agent.write("profile.yaml", {"addressing": "wire", "tags": tags, "alarms": alarms})


def device_settings(agent: Agent, workload: Workload, devices: Devices) -> list[dict[str, str]]:
    """Saves the profile, and gives the config's `devices`."""
    _save_profile(agent, workload)
    common = {"profile": "./profile.yaml", "poll": f"{workload.period_ms}ms"}
    links = zip(devices.ids, devices.links, strict=True)
    return [{"id": id, "link": link, **common} for id, link in links]


class _Trial:
    def __init__(self, workload: Workload, binary: Path, folder: Path, stack: ExitStack) -> None:
        self.workload, self.bytes_sent = workload, 0
        authority = Authority(folder / "tls") if workload.tls else None
        self.broker = stack.enter_context(closing(Mosquitto(tls=authority))).start()
        self.devices = stack.enter_context(closing(Devices(workload)))
        if not workload.drains:
            readings = CompressedReadings if workload.compressed else Readings
            self.readings = stack.enter_context(closing(readings(self.broker, workload.tags)))
        self.alarms = stack.enter_context(closing(Alarms(self.broker, ALARM)))
        self.agent = Agent(folder, binary)
        output: dict[str, Any] = {"id": "broker", "type": "mqtt", "url": self.broker.url}
        if authority:
            output["tls"] = {"ca": authority.ca}
        if workload.compressed:
            meter = stack.enter_context(closing(Proxy(self.broker.port))).start()
            meter.on_request = self._count_bytes
            output |= {"url": f"mqtt://127.0.0.1:{meter.port}"}
            output |= {"payload": "columns", "compression": "gzip"}
        config: dict[str, Any] = {"outputs": []}
        if workload.backlog_bytes:
            config = history.gather_backlog(self.agent, workload.backlog_bytes)
        if workload.drains:
            output["id"] = config["outputs"].pop()["id"]
        config["outputs"].append(output)
        config["devices"] = device_settings(self.agent, workload, self.devices)
        self.agent.configure(config)

    def _count_bytes(self, chunk: bytes) -> bytes:
        self.bytes_sent += len(chunk)
        return chunk

    def delivered(self) -> int:
        return len(self.readings.arrivals)

    def start(self) -> Figures:
        started = time.monotonic()
        process = self.agent.start(wait=False).process
        process.wait_until(self.devices.polls, "the first poll")
        polled = min(each.last_poll_ns for each in self.devices.counters() if each.polls)
        return {Figure.FIRST_POLL: (polled / 1e9 - started) * 1000}

    def reload(self) -> Figures:
        """Each time with a changed alarm rule on every device."""
        before, began, slowest = self.devices.counters(), time.monotonic(), 0.0
        for number in range(RELOADS):
            _save_profile(self.agent, self.workload, limit=20_001 + number)
            started = time.monotonic()
            self.agent.reload()
            while self.agent.log.count("the config was reloaded") <= number:
                assert time.monotonic() < started + 60, self.agent.log
                time.sleep(0.001)
            slowest = max(slowest, time.monotonic() - started)
            time.sleep(0.33)
        after, seconds = self.devices.counters(), time.monotonic() - began
        missed = steady.missed_polls(before, after, self.workload, seconds)
        return {Figure.RELOAD: slowest * 1000, Figure.RELOAD_MISSED_POLLS: missed}

    def raise_alarms(self, seconds: float, count: Figure, p99: Figure, worst: Figure) -> Figures:
        self.devices.switch_alarms(True)
        time.sleep(seconds)
        self.devices.switch_alarms(False)
        causes, arrivals = self.devices.alarm_causes(), self.alarms.arrivals
        wait_until(lambda: all(len(arrivals[id]) >= len(causes[id]) for id in causes), "all alarms")
        delays = sorted(
            (arrival - cause) * 1000
            for id in causes
            for cause, arrival in zip(causes[id], list(arrivals[id].values()), strict=False)
        )
        return {
            count: len(delays),
            p99: delays[math.ceil(len(delays) * 0.99) - 1],
            worst: delays[-1],
        }

    def catch_up(self, seconds: float) -> Figures:
        def backlog() -> int:
            return int(self.agent.status()["outputs"][0]["backlog"])

        wait_until(lambda: self.agent.status()["outputs"][0]["delivered"], "the drain to begin")
        before, began = backlog(), time.monotonic()
        names = Figure.DRAIN_ALARM_COUNT, Figure.DRAIN_ALARM_P99, Figure.DRAIN_ALARM_WORST
        figures = self.raise_alarms(seconds, *names)
        after = backlog()
        assert after > before / 100, "the backlog was gone before the last alarm"
        return figures | {Figure.DRAIN_RATE: (before - after) / (time.monotonic() - began)}

    def drain_after_outage(self, seconds: float) -> Figures:
        # Frozen rather than stopped, the broker keeps its subscribers.
        self.broker.process.send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        last = self.devices.polls() - 1
        self.broker.process.send_signal(signal.SIGCONT)
        wait_until(
            lambda: self.delivered() > last, "the backlog to drain", timeout=60 + seconds * 5
        )
        return {Figure.MEMORY_OVERALL: steady.peak_mib(self.agent.process)}

    def finish(self) -> Figures:
        """With the devices gone, every poll that they answered must arrive."""
        self.devices.stop()
        polls = self.devices.polls()
        with suppress(AssertionError):
            wait_until(lambda: self.delivered() >= polls)
        self.agent.stop()
        lost = (polls - self.delivered()) * self.workload.values
        segments = list(self.agent.store_dir.glob("segments/readings-*"))
        values = sum(int(file.name.split("-")[2]) for file in segments) * self.workload.values
        size = sum(file.stat().st_size for file in segments)
        figures = {Figure.LOST_VALUES: lost, Figure.SEALED: size / values}
        if self.bytes_sent:
            figures[Figure.WIRE] = self.bytes_sent / (polls * self.workload.values)
        return figures


def measure(workload: Workload, seconds: float, binary: Path, disk: Path) -> Figures:
    with tempfile.TemporaryDirectory(prefix="benchmark-", dir=disk) as folder, ExitStack() as stack:
        trial = _Trial(workload, binary, Path(folder), stack)
        figures = trial.start()
        process = trial.agent.process
        stack.callback(process.kill)
        if workload.drains:
            return figures | trial.catch_up(seconds / 2)
        figures |= steady.measure(process, workload, trial.devices, seconds, trial.delivered)
        if workload.alarms:
            names = Figure.ALARM_COUNT, Figure.ALARM_P99, Figure.ALARM_WORST
            figures |= trial.raise_alarms(seconds / 2, *names)
            figures |= trial.drain_after_outage(seconds)
            figures |= trial.reload()
        return figures | trial.finish()
