"""Settings through a real session, on the host and over SSH, with a fake runtime."""

import fcntl
import os
import signal
import sys
from contextlib import suppress

import numpy as np
import pytest

from edgebench.agent.lock import try_lock
from edgebench.devices.connection import connect
from edgebench.engine.locks import HOST_LOCK_VARIABLE
from edgebench.errors import Transient
from edgebench.files import write_json
from edgebench.study.probing import probe_device
from support.sshd import SshBoard
from support.studies import PROJECT
from support.waiting import wait_until

JETSON = {"board": "jetson", "pin_clocks": True, "power_mode": "5W"}
MODE = "var/lib/nvpmodel/status"


@pytest.fixture
def plan(tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((2, 1, 4)))
    description = {"count": 2, "batch": 1, "inputs": {"x": {"shards": ["x.npy"]}}}
    write_json(tmp_path / "samples.json", description)
    write_json(tmp_path / "artifact/plan.json", {})
    folders = {"artifact": str(tmp_path / "artifact"), "inputs": str(tmp_path)}
    variant = {
        "python": sys.executable,
        "path": [str(PROJECT / "tests")],
        "load": {"runtime": "support.fake_runtime", "threads": 1, **folders},
    }
    return {"specs": {"variant": variant}, "rows": ["variant"], "rounds": 1, "seconds": 0.01}


@pytest.fixture
def host(board, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return board.as_jetson()


def test_a_timing_has_what_was_read_back(host, plan):
    before = host.state()
    with connect() as connection:
        timing = connection.session.measure(plan, None, JETSON)
    assert timing["settings"]["power_mode"] == "5W"
    assert timing["settings"]["governor"] == "performance"
    assert timing["rounds"]
    assert host.state() == before


def test_a_killed_job_keeps_the_host_until_it_is_restored(host, plan, tmp_path, monkeypatch):
    before = host.state()
    host.fault("tee", 'kill -9 "$(cat "$root/session")" 2>/dev/null; rm -f "$root/session"')
    host.fault("nvpmodel", '[ -e "$root/session" ] || until [ -e "$root/go" ]; do sleep .01; done')
    with (tmp_path / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        monkeypatch.setenv(HOST_LOCK_VARIABLE, str(lock.fileno()))
        with pytest.raises(Transient, match="killed"), connect() as connection:
            host.write("session", connection._link.process.pid)
            connection.session.measure(plan, None, JETSON)
    with (tmp_path / "lock").open() as lock:
        taken = not try_lock(lock.fileno())
        host.write("go", "")
        fcntl.flock(lock, fcntl.LOCK_EX)
    assert taken
    assert host.state() == before


def test_a_power_cut_changes_no_fact_and_the_next_job_restores(board, plan, tmp_path):
    board.as_jetson()
    with SshBoard(tmp_path / "ssh", variables={"EDGEBENCH_BOARD_ROOT": board.root}) as remote:
        device = remote.device(board="jetson", power_mode="5W")
        facts = probe_device(device)
        board.fault("nvpmodel", f'[ "$(cat "$root/{MODE}")" = 0 ] || touch "$root/set"')
        with connect(device.transport.settings(), facts) as connection:
            endless = plan | {"rounds": 10**6, "seconds": 10**6}
            connection._link.tell("measure", plan=endless, cpus=None, clocks=device.clocks)
            wait_until((board.root / "set").exists)
            for pid, _ in sorted(remote.processes().items(), key=lambda p: "watchdog" not in p[1]):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        board.write("proc/sys/kernel/random/boot_id", "second")
        assert board.read(MODE) == "1"
        assert probe_device(device) == facts
        with connect(device.transport.settings(), facts):
            assert board.read(MODE) == "0"
