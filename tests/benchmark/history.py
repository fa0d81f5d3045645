"""Times queries and shift reports over a day of 20 devices of 100 tags at 1 Hz."""

import math
import random
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from harness import Agent, free_port
from harness.history import load_history
from harness.shifts import REPORT, plant, press
from harness.waiting import wait_until

TARGET = 1
DEVICES = [f"press-{number:02}" for number in range(20)]
TAGS = [f"value_{address}" for address in range(100)]
START = datetime(2027, 1, 4, tzinfo=UTC)
ROUND_SECONDS = 600

COMMANDS = {
    "Shift report, written again": ["report"],
    "Query: one tag by device": [
        "query",
        "SELECT device_id, avg(value_7), max(value_7) FROM readings GROUP BY device_id",
    ],
    "Query: three tags of all devices": [
        "query",
        "SELECT count(*), avg(value_1), min(value_50), max(value_99) FROM readings",
    ],
    "Query: one device by the hour": [
        "query",
        "SELECT time_bucket('1h', timestamp), avg(value_7) FROM \"press-03\" GROUP BY 1",
    ],
    "Query: all devices by the hour": [
        "query",
        "SELECT device_id, time_bucket('1h', timestamp), avg(value_7) FROM readings GROUP BY 1, 2",
    ],
}


def _readings() -> str:
    noise = random.Random(1)
    lines = [",".join(["device", "ms", *TAGS])]
    for second in range(ROUND_SECONDS):
        wave = [500 + round(200 * math.sin(second / 95 + tag)) for tag in range(len(TAGS))]
        for device in DEVICES:
            values = (value + noise.randint(-3, 3) for value in wave)
            stamp = (int(START.timestamp()) + second) * 1000
            lines.append(",".join(map(str, [device, stamp, *values])))
    return "\n".join(lines)


def gather_backlog(agent: Agent, size: int) -> dict[str, Any]:
    """Leaves `size` bytes in the store for an unreachable output, and gives the config for that."""
    output = {"id": "held", "type": "mqtt", "url": f"mqtt://127.0.0.1:{free_port()}"}
    config = {"store": {"max_size": f"{2 * size}B"}, "outputs": [output]}
    agent.start(config).stop()
    readings = _readings()
    while sum(file.stat().st_size for file in agent.store_dir.glob("segments/*")) < size:
        load_history(agent.store_dir, readings, 100, ROUND_SECONDS * 1000, release=True)
    return config


def measure(binary: Path, disk: Path, hours: int = 24) -> str:
    """A Markdown table of what each command takes beside a running agent, at best of three."""
    with tempfile.TemporaryDirectory(dir=disk) as folder:
        agent = Agent(Path(folder), binary)
        tags = [{"name": name, "address": at, "type": "u16"} for at, name in enumerate(TAGS)]
        agent.write("profile.yaml", {"addressing": "wire", "tags": tags})
        link = f"tcp://127.0.0.1:{free_port()}"
        devices = [
            press(link, id=name, unit=unit, profile="./profile.yaml", poll="1s")
            for unit, name in enumerate(DEVICES, 1)
        ]
        shifts = [{"name": "day", "start": "00:00", "end": f"{hours}:00"}]
        clock = agent.fake_clock()
        clock.jump_to(START.isoformat())
        agent.start(plant(*devices, timezone="UTC", shifts=shifts, reports=[REPORT], outputs=[]))
        agent.stop()
        rounds = hours * 3600 // ROUND_SECONDS
        load_history(agent.store_dir, _readings(), rounds, ROUND_SECONDS * 1000, release=True)
        clock.jump_to((START + timedelta(hours=hours, minutes=1)).isoformat())
        # libfaketime reads a file at each look at the clock, which would be timed too.
        agent.env["FAKETIME_CACHE_DURATION"] = agent.env.pop("FAKETIME_NO_CACHE")
        agent.start()
        try:
            wait_until(lambda: any(agent.dir.glob("reports/*.csv")), "the report", timeout=900)
            lines = [f"| Over a day of history | Seconds | {TARGET} s |", "|---|---|---|"]
            for name, command in COMMANDS.items():
                seconds = min(_seconds(agent, command) for _ in range(3))
                verdict = "met" if seconds <= TARGET else "MISSED"
                lines.append(f"| {name} | {seconds:.2f} | {verdict} |")
            return "\n".join(lines)
        finally:
            agent.stop()


def _seconds(agent: Agent, command: list[str]) -> float:
    began = time.monotonic()
    agent.run(*command)
    return time.monotonic() - began
