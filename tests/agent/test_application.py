"""Sustained runs, background load and LoadGen, with real processes and a fake runtime."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from edgebench.agent import application, yardstick
from edgebench.agent.probe import probe
from edgebench.analysis.speed import application_values
from edgebench.devices import wheels
from edgebench.devices.application import ENVIRONMENT, LOADGEN
from support.timings import timed


def events(tmp_path):
    return [line.split()[-1] for line in (tmp_path / "trace").read_text().splitlines()]


def test_the_load_runs_only_in_the_middle_and_is_ended_with_its_children(side, tmp_path):
    command = (
        f"cd '{tmp_path}'; (while :; do echo load >> trace; sleep 0.01; done) & echo $! > pid; wait"
    )
    measured = application.measure(side("variant"), 0.4, {}, command)
    assert measured["background_command"].keys() == {"alone_ms", "contended_ms"}
    told = events(tmp_path)
    during = told[told.index("load") : len(told) - told[::-1].index("load")]
    assert "run" in during and told[0] == told[-1] == "run"
    status = Path("/proc", (tmp_path / "pid").read_text().strip(), "stat")
    assert not status.exists() or ") Z " in status.read_text()


@pytest.mark.parametrize(
    ("command", "cause"),
    [("no-such-camera", "status 127 before the measurement was over"), ("true", "foreground")],
)
def test_a_load_that_ends_gives_no_figure(side, command, cause):
    values = application_values(application.measure(side("variant"), 0.1, {}, command), batch=1)
    assert cause in values["not_measured"]["background_command"]
    assert "contention" not in values


def test_a_sustained_run_follows_the_rounds_and_the_yardstick_takes_its_turns(side):
    timing = timed(side("variant"), None, 2, 0.1, yardstick=True, sustained_s=0.5)
    steps = timing["application"]["sustained"]["steps"]
    assert steps[0][0] >= timing["rounds"][-1]["variant"]["blocks_s"][-1][1]
    assert steps[-1][1] - steps[0][0] >= 0.49
    for each in timing["rounds"]:
        assert len(each["yardstick"]["blocks_ms"]) == len(each["variant"]["blocks_ms"])
        assert list(each["yardstick"]["versions"]) == ["sgemm-1"]


def test_the_sustained_run_comes_last_as_it_heats_the_device(side):
    then = {"calls": {}, "command": "sleep 60"}
    timing = timed(side("variant"), None, 2, 0.1, sustained_s=0.1, then=then)
    assert list(timing["application"]) == ["background_command", "sustained"]


def test_the_yardsticks_threads_share_out_the_cpus():
    def places():
        before = set(threading.enumerate()) - {threading.current_thread()}
        session = yardstick.Session(Path(), len(cpus))
        session.run({})
        return [os.sched_getaffinity(t.native_id) for t in set(threading.enumerate()) - before]

    cpus = os.sched_getaffinity(0)
    with ThreadPoolExecutor(1) as aside:  # the calling thread is pinned too
        assert sorted(map(list, aside.submit(places).result())) == [[cpu] for cpu in sorted(cpus)]


def test_drift_is_the_last_fifth_over_the_first():
    steps = [[n, n + 1, latency] for n, latency in enumerate([10, 10, 99, 1, 1, 1, 1, 1, 12, 14])]
    values = application_values({"sustained": {"steps": steps}}, batch=1)
    assert (values["sustained_ms"], values["drift"]) == (13, 1.3)


@pytest.mark.parametrize("scenario", ["single_stream", "offline"])
def test_loadgen_drives_the_artifact(side, scenario):
    folder = wheels.fetch([LOADGEN], ENVIRONMENT, wheels.Platform.of(probe())).folder
    call = {"function": "edgebench.agent.loadgen:measure", "arguments": {"scenario": scenario}}
    calls = {"scenario": call | {"path": [str(folder)]}}
    measured = application.measure(side("variant", seconds=0.002), 0.3, calls, None)
    values = application_values(measured, batch=4)
    assert "MLPerf Results Summary" in measured["scenario"]["summary"]
    # A run sleeps for 2 ms, so no machine can be faster than this.
    if scenario == "offline":
        assert values["loadgen_p90_ms"] is None and 0 < values["loadgen_throughput"] <= 4 * 500
    else:
        assert values["loadgen_throughput"] is None and values["loadgen_p90_ms"] >= 2
