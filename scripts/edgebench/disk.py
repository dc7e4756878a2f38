"""Free disk space."""

import shutil
from pathlib import Path

from edgebench.errors import Transient

FULL_BELOW_BYTES = 10_000_000


def is_full(folder: Path) -> bool:
    return shutil.disk_usage(folder).free < FULL_BELOW_BYTES


def require_free_space(folder: Path, needed_bytes: int, purpose: str) -> None:
    free = shutil.disk_usage(folder).free
    if free < needed_bytes:
        raise Transient(
            f"the disk has {free / 1e6:,.0f} MB free, and {purpose} needs "
            f"{needed_bytes / 1e6:,.0f} MB"
        )
