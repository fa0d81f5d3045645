"""Input past each limit of docs/limits.md, under a cap on memory and CPU time."""

from collections.abc import Mapping
from typing import Any

import pytest

MIB = 1 << 20
DEEP = "[" * 100_000 + "]" * 100_000


def cases(table: Mapping[str, Any]) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("case", table.values(), ids=list(table))
