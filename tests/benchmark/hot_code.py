"""Writes agent/hot-code.ld from the functions that Small and Plant run, as qemu sees them."""

import os
import re
import tempfile
from pathlib import Path

from harness.tools import ROOT

from . import millrace
from .workloads import WORKLOADS

SCRIPT = ROOT / "agent/hot-code.ld"
_SECONDS = 12


def _pattern(symbol: str) -> str:
    """Without the hashes, which change from build to build, and the offsets that they shift."""
    stem = re.sub(r"(Cs|B)[0-9a-zA-Z]{0,11}?_", r"\1*_", symbol.split(".")[0])
    # A generic function's name ends with the crate that happened to compile it.
    start, _, last = stem.rpartition("Cs*_")
    crate = re.fullmatch(r"(\d+)(\w+)", last)
    return (start if crate and int(crate[1]) == len(crate[2]) else stem) + "*"


def write(binary: Path, disk: Path) -> str:
    """`binary` is a release build that still has its symbols."""
    with tempfile.TemporaryDirectory() as folder:
        launcher, log = Path(folder, "launch"), Path(folder, "log")
        emulator = f"qemu-{os.uname().machine} -d in_asm -D {log}"
        launcher.write_text(f'#!/bin/sh\nexec {emulator} {binary} "$@"\n')
        launcher.chmod(0o755)
        symbols = []
        for name in ["small", "plant"]:
            millrace.measure(WORKLOADS[name], _SECONDS, launcher, disk)
            symbols += re.findall(r"^IN: (\S+)", log.read_text(), re.MULTILINE)
    assert symbols, "the binary has no symbols"
    patterns = sorted(set(map(_pattern, symbols)))
    lines = [
        "/* Written by `tests/benchmark/run hot-code`. See build.rs. */",
        "SECTIONS { .text.hot : { *(",
        # What the compiler takes for rare is in `.text.unlikely`; some of it runs at each start.
        *(f".text*.{pattern}" for pattern in patterns),
        ") } } INSERT BEFORE .text;",
    ]
    SCRIPT.write_text("\n".join(lines) + "\n")
    return f"{len(patterns)} names are in {SCRIPT}"
