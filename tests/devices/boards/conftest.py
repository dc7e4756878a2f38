import pytest

from edgebench.engine.environments import SCRIPTS
from support.boards import Board


@pytest.fixture(autouse=True)
def board(tmp_path, monkeypatch):
    """Every test here gets one, asked for or not, so that none can reach this machine's sudo."""
    monkeypatch.setenv("EDGEBENCH_BOARD_ROOT", str(tmp_path / "board"))
    monkeypatch.setenv("PYTHONPATH", str(SCRIPTS))
    return Board(tmp_path / "board")


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "my work; dir"
    path.mkdir()
    return path
