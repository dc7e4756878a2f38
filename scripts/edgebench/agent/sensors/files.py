"""The kernel's files of one value each. Any may be missing, closed to us, or fail for a while."""

import os
from pathlib import Path
from typing import List, Optional

from edgebench.agent.boards.files import board_path

LONGEST = 65536


def find(pattern: str) -> List[Path]:
    return sorted(board_path("/").glob(pattern))


def text(path: Path) -> str:
    # Python's file objects would take several times as long as the reading itself.
    try:
        descriptor = os.open(str(path), os.O_RDONLY)
        try:
            return os.read(descriptor, LONGEST).decode(errors="replace").strip()
        finally:
            os.close(descriptor)
    except OSError:
        return ""


def number(path: Path, divisor: float = 1) -> Optional[float]:
    try:
        return int(text(path)) / divisor
    except ValueError:
        return None


def chips() -> List[Path]:
    return find("sys/class/hwmon/hwmon*")
