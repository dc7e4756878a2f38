"""File locks. The kernel drops each with its holder, so none can go stale."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from edgebench.agent.lock import GATE, HOST_LOCK, lock_folder, try_lock

NOTE_VARIABLE = "EDGEBENCH_WAITING_NOTE"


@contextmanager
def waiting(for_what: str) -> Iterator[None]:
    if NOTE_VARIABLE not in os.environ:
        yield
        return
    note = Path(os.environ[NOTE_VARIABLE])
    note.write_text(f"waiting for {for_what}", encoding="utf-8")
    try:
        yield
    finally:
        note.unlink(missing_ok=True)


def read_note(note: Path) -> str | None:
    try:
        return note.read_text(encoding="utf-8")
    except FileNotFoundError:
        return None


HOST_LOCK_VARIABLE = "EDGEBENCH_HOST_LOCK"  # the wrapper's descriptor, which its child inherits
OTHER_JOBS = "other jobs on this machine"


@contextmanager
def locked(path: Path, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    with _opened(path) as descriptor:
        _take(descriptor, mode)
        yield


@contextmanager
def host_lock(exclusive: bool) -> Iterator[int]:
    """Share the machine with the jobs of every workflow on it, or have it alone."""
    with ExitStack() as held:
        if exclusive:  # as a board is taken, since this machine may be someone's
            held.enter_context(locked(lock_folder()))
        descriptor = held.enter_context(_opened(lock_folder() / HOST_LOCK))
        _take_in_turn(descriptor, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
        yield descriptor


@contextmanager
def off_the_host() -> Iterator[None]:
    """A job that waits on a board gives up its share of the host, which can then be timed."""
    if HOST_LOCK_VARIABLE not in os.environ:
        yield
        return
    descriptor = int(os.environ[HOST_LOCK_VARIABLE])
    fcntl.flock(descriptor, fcntl.LOCK_UN)
    try:
        yield
    finally:
        _take_in_turn(descriptor, fcntl.LOCK_SH)


@contextmanager
def alone_on_the_host() -> Iterator[None]:
    """For a job that learns only as it runs that it must measure. Its workers get the new lock."""
    if (shared := os.environ.get(HOST_LOCK_VARIABLE)) is None:
        yield
        return
    with off_the_host(), host_lock(exclusive=True) as descriptor:
        os.environ[HOST_LOCK_VARIABLE] = str(descriptor)
        try:
            yield
        finally:
            os.environ[HOST_LOCK_VARIABLE] = shared


def _take_in_turn(descriptor: int, mode: int) -> None:
    """A job holds the gate while it waits, so later jobs queue behind one that wants the machine
    alone. Without the gate, overlapping shared jobs would keep it out for ever."""
    with locked(lock_folder() / GATE):
        _take(descriptor, mode)


def _take(descriptor: int, mode: int) -> None:
    if not try_lock(descriptor, mode):
        with waiting(OTHER_JOBS):
            fcntl.flock(descriptor, mode)


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    # Created apart: in /tmp another user's file may be read but not re-created.
    with suppress(FileExistsError):
        path.touch(exist_ok=False)
        path.chmod(0o644)
    try:
        descriptor = os.open(path, os.O_RDWR)  # NFS locks a file exclusively only for a writer
    except OSError:
        descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
