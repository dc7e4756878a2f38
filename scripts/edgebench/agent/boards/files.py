"""The board's own files. $EDGEBENCH_BOARD_ROOT puts another tree, programs and all, in place."""

import os
from pathlib import Path
from typing import List, Optional


def board_path(path: str) -> Path:
    return Path(os.environ.get("EDGEBENCH_BOARD_ROOT", "/"), path.lstrip("/"))


def read(path: Path) -> Optional[str]:
    """None if it is missing, or if the kernel refuses, as it does for cores that are offline."""
    try:
        return path.read_bytes().decode(errors="replace").strip("\0\n ")
    except OSError:
        return None


def sync(path: Path) -> None:
    """Make a file or a folder safe from a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def compatible(node: Path) -> List[str]:
    """What a node of the device tree says that it is, most specific first."""
    names = read(node / "compatible")
    return names.split("\0") if names else []


def board_compatible() -> List[str]:
    return compatible(board_path("/proc/device-tree"))
