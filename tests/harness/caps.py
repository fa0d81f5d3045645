"""An agent that is killed, rather than the machine, if it takes too much memory or CPU time."""

from pathlib import Path

from .agent import Agent
from .tools import BINARY


def capped(folder: Path, binary: Path = BINARY, mib: int = 512) -> Agent:
    wrapper, caps = folder / "capped", f"--data={mib << 20} --cpu=30 --core=0"
    wrapper.write_text(f'#!/bin/sh\nexec prlimit {caps} "{binary}" "$@"\n')
    wrapper.chmod(0o755)
    return Agent(folder, wrapper)
