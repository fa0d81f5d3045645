"""Where the binary, the installed servers and the things built for tests are."""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
BINARY = Path(os.environ.get("MILLRACE_BINARY", TARGET / "debug/millrace")).resolve()


class NotInstalledError(Exception):
    """A server that Debian does not package is missing."""


def cache() -> Path:
    """The folder that tests/environment.sh installs into."""
    if "MILLRACE_TEST_CACHE" not in os.environ:
        raise RuntimeError("start the tests with tests/run")
    return Path(os.environ["MILLRACE_TEST_CACHE"])


def conda_prefix(name: str) -> Path:
    prefix = cache() / name
    if not (prefix / "conda-meta").exists():
        raise NotInstalledError(f"{name} is not installed: it needs micromamba, mamba or conda")
    return prefix


def cached(name: str, version: bytes, build: Callable[[Path], object]) -> Path:
    """The file or folder that `build` makes, built once for each version."""
    path = cache() / "built" / f"{name}-{hashlib.sha256(version).hexdigest()[:12]}"
    path.parent.mkdir(exist_ok=True)
    with Path(f"{path}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            partial = Path(f"{path}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            build(partial)
            partial.rename(path)
    return path


def compile_c(source: Path, *flags: str) -> Path:
    """Builds one C file: a program, or with "-shared", "-fPIC" a library to preload."""

    def build(output: Path) -> None:
        command = ["cc", "-O2", "-Wall", "-Werror", "-o", str(output), str(source), *flags]
        subprocess.run(command, check=True)

    return cached(source.stem, source.read_bytes() + " ".join(flags).encode(), build)


def service_environment() -> dict[str, str]:
    """What the systemd unit gives the agent."""
    unit = (ROOT / "systemd/millrace.service").read_text()
    return dict(re.findall(r"^Environment=(\w+)=(\S+)$", unit, re.MULTILINE))
