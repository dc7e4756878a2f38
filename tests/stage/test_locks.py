import fcntl
import threading

import pytest

from edgebench.stage.locks import host_lock, locked
from support.waiting import wait_until


@pytest.fixture(autouse=True)
def lock_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEBENCH_LOCK_DIR", str(tmp_path))


def is_held(path):
    try:
        with locked(path, fcntl.LOCK_EX | fcntl.LOCK_NB):
            return False
    except BlockingIOError:
        return True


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
