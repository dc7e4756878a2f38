import fcntl
import os
import threading

import pytest

from edgebench.agent.lock import HOST_LOCK, is_taken, try_lock
from edgebench.engine.locks import (
    HOST_LOCK_VARIABLE,
    NOTE_VARIABLE,
    alone_on_the_host,
    host_lock,
    off_the_host,
    read_note,
)
from support.waiting import wait_until


@pytest.fixture(autouse=True)
def lock_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEBENCH_LOCK_DIR", str(tmp_path))


def is_held(path):
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return not try_lock(descriptor)
    finally:
        os.close(descriptor)


def test_ordinary_jobs_share_the_host(tmp_path):
    with host_lock(exclusive=False), host_lock(exclusive=False):
        assert is_held(tmp_path / "edgebench-host.lock")
    assert not is_held(tmp_path / "edgebench-host.lock")


def test_timing_waits_for_running_jobs_and_later_ones_queue_behind_it(tmp_path):
    order = []

    def start(name, exclusive):
        def job():
            with host_lock(exclusive):
                order.append(name)

        thread = threading.Thread(target=job)
        thread.start()
        return thread

    with host_lock(exclusive=False):
        timing = start("timing", exclusive=True)
        wait_until(lambda: is_held(tmp_path / "edgebench-gate.lock"), limit_s=60)
        later = start("later", exclusive=False)
        later.join(0.3)  # its chance to jump the queue
        order.append("running")
    timing.join()
    later.join()
    assert order == ["running", "timing", "later"]


def test_timing_on_the_host_takes_it_as_a_board_too():
    with host_lock(exclusive=False):
        assert not is_taken()
    with host_lock(exclusive=True):
        assert is_taken()


def test_the_host_is_timed_while_a_job_waits_on_a_board_and_the_job_then_waits(
    tmp_path, monkeypatch
):
    note, order = tmp_path / "note", []
    monkeypatch.setenv(NOTE_VARIABLE, str(note))

    def timing():
        with host_lock(exclusive=True):
            order.append("timing began")
            wait_until(lambda: read_note(note), limit_s=60)
            order.append("timing ended")

    thread = threading.Thread(target=timing)
    with host_lock(exclusive=False) as descriptor:
        monkeypatch.setenv(HOST_LOCK_VARIABLE, str(descriptor))
        with off_the_host():
            thread.start()
            wait_until(lambda: order, limit_s=60)
        order.append("job went on")
    thread.join()
    assert order == ["timing began", "timing ended", "job went on"]
    assert read_note(note) is None


def test_a_job_that_shares_the_host_can_take_it_alone_for_a_while(tmp_path, monkeypatch):
    def can_share():
        with (tmp_path / HOST_LOCK).open() as other:
            return try_lock(other.fileno(), fcntl.LOCK_SH)

    with host_lock(exclusive=False) as descriptor:
        monkeypatch.setenv(HOST_LOCK_VARIABLE, str(descriptor))
        with alone_on_the_host():
            assert not can_share()
        assert can_share() and is_held(tmp_path / HOST_LOCK)
