"""What is polled, and the targets that apply."""

from dataclasses import dataclass, replace
from typing import Literal

from .figures import Figure


@dataclass(frozen=True)
class Workload:
    devices: int
    registers: int
    period_ms: int
    targets: dict[Figure, float]
    """The most that each figure may be."""
    alarms: bool = False
    """Whether reloads, alarms, an outage and its drain follow the steady polling."""
    rules: int = 0
    type: Literal["u16", "f32"] = "u16"
    noise: int = 3
    stem: str = "value"
    tls: bool = False
    rtu: bool = False
    compressed: bool = False
    backlog_bytes: int = 0
    """Held for a second output, which is unreachable."""
    drains: bool = False
    """The backlog is the broker's instead, and only alarms are timed, while it drains."""

    @property
    def addresses(self) -> list[int]:
        return [0, 1, *range(2, self.registers, 2 if self.type == "f32" else 1)]

    @property
    def tags(self) -> list[str]:
        return ["polls", *(f"{self.stem}_{address}" for address in self.addresses[1:])]

    @property
    def values(self) -> int:
        """In one reading."""
        return len(self.addresses)

    def __str__(self) -> str:
        return f"{self.devices} × {self.registers} registers every {self.period_ms} ms"


_MIB_WITH_A_BACKLOG = 12 * 1.1
_COMPLETE: dict[Figure, float] = {Figure.MISSED_POLLS: 0, Figure.LOST_VALUES: 0}

_PLANT = Workload(devices=50, registers=100, period_ms=100, rules=1, targets=_COMPLETE)

WORKLOADS = {
    "small": Workload(
        devices=1,
        registers=5,
        period_ms=1000,
        targets={**_COMPLETE, Figure.MEMORY: 8, Figure.CPU_SHARE: 0.1, Figure.WRITTEN_DAILY: 400},
    ),
    "minimal": Workload(
        devices=1, registers=5, period_ms=1000, targets={**_COMPLETE, Figure.MEMORY: 5}
    ),
    "plant": replace(
        _PLANT,
        alarms=True,
        targets={
            **_COMPLETE,
            Figure.CPU_OVER_FLOOR: 2,
            Figure.CPU_OVER_PEER: 0.2,
            Figure.MEMORY: 12,
            Figure.MEMORY_OVERALL: _MIB_WITH_A_BACKLOG,
            Figure.WRITTEN: 8,
            Figure.SEALED: 1,
            Figure.RELOAD: 50,
            Figure.RELOAD_MISSED_POLLS: 0,
            Figure.ALARM_P99: 25,
            Figure.ALARM_WORST: 100,
        },
    ),
    "scale": replace(_PLANT, devices=1000, rules=0, targets={**_COMPLETE, Figure.CPU_SHARE: 100}),
    "wire": replace(_PLANT, compressed=True, targets={**_COMPLETE, Figure.WIRE: 2}),
    "backlog": replace(
        _PLANT,
        backlog_bytes=10**9,
        targets={**_COMPLETE, Figure.MEMORY: _MIB_WITH_A_BACKLOG, Figure.FIRST_POLL: 200},
    ),
    "catch-up": replace(
        _PLANT,
        backlog_bytes=4 * 10**8,
        drains=True,
        targets={Figure.DRAIN_ALARM_P99: 25, Figure.DRAIN_ALARM_WORST: 100},
    ),
}
VARIANTS = {
    "Plant": _PLANT,
    "61 of 63 tags are `f32`": replace(_PLANT, registers=124, type="f32"),
    "Noise of ±500": replace(_PLANT, noise=500),
    "Tag names of 50 letters": replace(
        _PLANT, stem="barrel_heating_zone_actual_temperature_degrees"
    ),
    "500 devices of 5 tags": replace(_PLANT, devices=500, registers=5),
    "3 devices of 2,000 tags": replace(_PLANT, devices=3, registers=2000),
    "100 alarm rules a device": replace(_PLANT, rules=100),
    "TLS": replace(_PLANT, tls=True),
    "RTU, 8 ports": replace(_PLANT, devices=8, rtu=True),
}
DEFAULT_WORKLOADS = ["small", "plant"]
