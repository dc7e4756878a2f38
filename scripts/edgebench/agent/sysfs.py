"""The board's own files. $EDGEBENCH_BOARD_ROOT puts another tree, programs and all, in place."""

import os
from pathlib import Path
from typing import List, Optional


def board_path(path: str) -> Path:
    return Path(os.environ.get("EDGEBENCH_BOARD_ROOT", "/"), path.lstrip("/"))


def find(pattern: str) -> List[Path]:
    return sorted(board_path("/").glob(pattern))


def text(path: Path) -> str:
    """Empty if it is missing, or if the kernel refuses, as it does for cores that are offline."""
    # Python's file objects would take several times as long as the reading itself.
    try:
        descriptor = os.open(str(path), os.O_RDONLY)
        try:
            content = b"".join(iter(lambda: os.read(descriptor, 65536), b""))
        finally:
            os.close(descriptor)
    except OSError:
        return ""
    return content.decode(errors="replace").strip("\0\n\r\t ")


def number(path: Path, divisor: float = 1) -> Optional[float]:
    try:
        return int(text(path)) / divisor
    except ValueError:
        return None


def chips() -> List[Path]:
    return find("sys/class/hwmon/hwmon*")


def sync(path: Path) -> None:
    """Make a file or a folder safe from a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def compatible(node: Path) -> List[str]:
    """What a node of the device tree says that it is, most specific first."""
    names = text(node / "compatible")
    return names.split("\0") if names else []


def board_compatible() -> List[str]:
    return compatible(board_path("/proc/device-tree"))
