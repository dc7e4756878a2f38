"""Whole studies on boards behind real sshds."""

import os
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from edgebench.agent.lock import try_lock
from support.link import Link
from support.sshd import SshBoard
from support.waiting import wait_until

pytestmark = pytest.mark.slow

# Stands in for a runtime that hangs: Python runs it at the start of each worker.
HANG = """\
import os, sys, time
if "edgebench.agent" in sys.orig_argv and os.path.exists(os.path.expanduser("~/hang")):
    time.sleep(3600)
"""


@pytest.fixture
def boards(study):
    with ExitStack() as stack:

        def start(name, **options):
            return stack.enter_context(SshBoard(study.folder / name, **options))

        yield start


def variant(device, precision="fp32"):
    return f"net/onnxruntime/{precision}/{device}"


def row(study, device, precision="fp32"):
    return study.json(f"{variant(device, precision)}/metrics.json")


def sessions_with_workers(board):
    groups = set()
    for process, line in board.processes().items():
        with suppress(ProcessLookupError):
            groups |= {os.getpgid(process)} if "-m edgebench.agent " in line else set()
    return len(groups)


def test_faults_cost_only_their_rows_and_the_next_run_fills_the_gaps(study, boards):
    (study.folder / "sitecustomize.py").write_text(HANG)
    pi = boards("pi", variables={"PYTHONPATH": study.folder / "pi/home"})
    hung = boards("hung", variables={"PYTHONPATH": study.folder})
    (hung.home / "hang").touch()
    pi.stop()
    study.config["devices"] |= {
        "pi": pi.entry(precisions=["fp32", "int8"], end_to_end=True),
        "hung": hung.entry(timeouts={"run": 3, "time": 3}),
    }
    study.config["devices"]["local"]["precisions"] = ["fp32", "int8"]

    assert "edgebench: pi keeps only its finished rows" in study.run()
    assert row(study, "local")["status"] == "ok"
    assert "Connection refused" in row(study, "pi")["reason"]
    assert "the next run tries again" in row(study, "pi", "int8")["reason"]
    assert not (study.results / "devices/pi.json").exists()
    assert "did not finish within 3 s (timeouts.run)" in row(study, "hung")["reason"]
    assert (study.results / variant("hung") / "timing.json").read_bytes() == b""
    wait_until(lambda: not hung.processes(), limit_s=60)

    pi.start()
    rebuilt = study.rebuilt_by()
    assert {job.split("/")[-1] for job in rebuilt} == {"pi", "summary"}
    assert pi.logins() == 1
    for precision in ("fp32", "int8"):
        here, there = row(study, "local", precision), row(study, "pi", precision)
        for column in ("status", "samples", "quality", "agreement", "sqnr_db", "precision_share"):
            assert there[column] == here[column]
    assert row(study, "pi", "int8")["speedup"] > 0
    assert row(study, "pi")["preprocess_ms"] > 0 and row(study, "local")["preprocess_ms"] is None
    logs = "".join(log.read_text() for log in (study.results / "_logs").rglob("pi.log"))
    assert sum(".npy" in line for line in logs.splitlines() if line.startswith("sending")) == 1

    # A pulled cable, and then a new address, cost nothing that was measured.
    pi.stop()
    assert study.rebuilt_by() == set()
    study.config["precisions"].append("fp16")
    assert f"time/{variant('pi')}" not in study.rebuilt_by("results/summary.csv")
    study.config["precisions"].pop()
    study.run("results/summary.csv")
    pi.start()
    with Link(pi.port) as link:
        study.config["devices"]["pi"]["port"] = link.port
        assert "Nothing to be done" in study.run("-n", "results/summary.csv")
    study.config["devices"]["pi"] |= {"port": pi.port, "emulated": True}
    planned = study.run("-n", "results/summary.csv")
    assert ("rule evaluate" in planned, "rule time" in planned) == (True, False)

    # Another release of the runtime in use makes that board's results stale, and no other's.
    for module in ("tflite_runtime", "onnxruntime"):
        assert "rule time" not in study.run("-n", "results/summary.csv")
        (pi.home / module).mkdir()
        (pi.home / module / "__init__.py").write_text("__version__ = '2.5.0'\n")
    planned = study.run("-n", "results/summary.csv")
    assert f"output: results/{variant('pi')}/timing.json" in planned
    assert f"output: results/{variant('local')}/timing.json" not in planned
    wait_until(lambda: not study.processes(), limit_s=60)


def test_boards_measure_side_by_side_and_never_two_jobs_on_one(study, boards):
    slow, quick = boards("slow"), boards("quick")
    with Link(slow.port) as link, Link(quick.port) as other_way:
        patient = ["ServerAliveCountMax=1000"]
        study.config["devices"] |= {
            "slow": slow.entry(port=link.port, ssh_options=patient),
            "quick": quick.entry(),
            # By another address, so that only the board's own lock keeps the two apart.
            "again": quick.entry(port=other_way.port, workdir="~/again"),
        }
        timings = {name: f"results/{variant(name)}/timing.json" for name in study.config["devices"]}
        run = study.start(*timings.values(), "--cores", "1", stdout=subprocess.DEVNULL)
        most = 0

        def watch(condition):
            nonlocal most
            most = max(most, sessions_with_workers(quick))
            if sessions_with_workers(slow) and not others_are_done():
                link.plugged.clear()
            return condition() or run.poll() is not None

        def others_are_done():
            return all(
                (study.folder / timings[each]).exists() for each in timings.keys() - {"slow"}
            )

        # The others start only once the slow board is in the middle of its job.
        held = os.open(quick.folder, os.O_RDONLY)
        assert try_lock(held)
        wait_until(lambda: watch(lambda: not link.plugged.is_set()))
        os.close(held)
        wait_until(lambda: watch(others_are_done))
        assert not (study.folder / timings["slow"]).exists()
        link.plugged.set()
        assert run.wait() == 0
    assert most == 1
    assert all(len(study.json(Path(*Path(t).parts[1:]))["rounds"]) >= 2 for t in timings.values())
