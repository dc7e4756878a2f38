"""The lock that lets one measurement at a time run on a machine, whoever starts it."""

import fcntl
import os
from pathlib import Path

# A workflow's own jobs share the first of these files in the lock folder, and queue at the second.
HOST_LOCK, GATE = "edgebench-host.lock", "edgebench-gate.lock"


def lock_folder() -> Path:
    # Not $TMPDIR, which differs between users and between cluster jobs.
    return Path(os.environ.get("EDGEBENCH_LOCK_DIR", "/tmp"))


def open_lock() -> int:
    """The folder itself is locked: every user can, and nothing is written."""
    return os.open(str(lock_folder()), os.O_RDONLY)


def try_lock(descriptor: int, mode: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def is_taken() -> bool:
    descriptor = open_lock()
    try:
        return not try_lock(descriptor, fcntl.LOCK_SH)
    finally:
        os.close(descriptor)
