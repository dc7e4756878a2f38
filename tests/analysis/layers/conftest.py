import pytest

from edgebench.devices.transports import local
from support.boards import Board
from support.studies import PROJECT


@pytest.fixture
def made_up_board(tmp_path, monkeypatch):
    """The host, with a board's files and programs in place of its own."""
    monkeypatch.setenv("EDGEBENCH_BOARD_ROOT", str(tmp_path / "board"))
    monkeypatch.setenv("EDGEBENCH_LOCK_DIR", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(PROJECT / "scripts"))
    monkeypatch.setattr(local, "journal_folder", lambda: tmp_path / "tuning")
    return Board(tmp_path / "board")
