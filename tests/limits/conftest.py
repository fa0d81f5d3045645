from pathlib import Path

import pytest

from harness import Agent
from harness.caps import capped


@pytest.fixture
def agent(tmp_path: Path) -> Agent:
    return capped(tmp_path)
