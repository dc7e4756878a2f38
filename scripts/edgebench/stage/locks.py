"""File locks. The kernel drops each with its holder, so none can go stale."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def locked(path: Path, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    # Read-only, and created apart: in /tmp another user's file may be read but not re-created.
    with suppress(FileExistsError):
        path.touch(exist_ok=False)
        path.chmod(0o644)
    with path.open("rb") as file:
        fcntl.flock(file, mode)
        yield


@contextmanager
def host_lock(exclusive: bool) -> Iterator[None]:
    """Share the machine with the jobs of every workflow on it, or have it alone.

    A job holds the gate while it waits, so later jobs queue behind one that wants the machine
    alone. Without the gate, overlapping shared jobs would keep it out for ever.
    """
    # Not $TMPDIR, which differs between users and between cluster jobs.
    folder = Path(os.environ.get("EDGEBENCH_LOCK_DIR", "/tmp"))
    mode = fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH
    with ExitStack() as held:
        with locked(folder / "edgebench-gate.lock"):
            held.enter_context(locked(folder / "edgebench-host.lock", mode))
        yield
