"""The timing method, with real processes and a fake runtime."""

import json
import signal
from itertools import count, groupby, repeat
from types import SimpleNamespace

import pytest

from edgebench.agent import loop, system
from edgebench.agent.heats import FEWEST_ROUNDS
from edgebench.agent.worker import Worker
from support.timings import timed


def test_fresh_processes_take_turns_and_the_idle_one_is_silent(side, tmp_path):
    timing = timed(side("variant", spin=True), side("baseline", spin=True), rounds=2, seconds=2)
    trace = [line.split() for line in (tmp_path / "trace").read_text().splitlines()]
    turns = [list(events) for _, events in groupby(trace, key=lambda event: event[1])]
    blocks = [
        len(r[name]["blocks_ms"]) for r in timing["rounds"] for name in ("variant", "baseline")
    ]
    assert len({process for _, process, _ in trace}) == 2 + 2 * 2, "one alone, then one a round"
    # A spinning thread left awake would cut every block into pieces.
    assert len(turns) == 2 + 2 * 2 + sum(blocks)
    assert blocks[0::2] == blocks[1::2]
    assert timing["unpaired"] is None
    assert json.loads(json.dumps(timing)) == timing


def test_peak_memory_is_the_variants_own(side):
    small = timed(side("small"), side("large", ballast_bytes=300_000_000), 2, 0.01)
    large = timed(side("large", ballast_bytes=300_000_000), None, 2, 0.01)
    assert large["usage"]["peak_memory_mb"] - small["usage"]["peak_memory_mb"] == pytest.approx(
        300, abs=15
    )


def test_a_baseline_that_crashes_leaves_the_variant_timed_alone(side):
    timing = timed(side("variant"), side("baseline", signal=signal.SIGSEGV), 2, 0.01)
    assert timing["unpaired"] == "the runner crashed (SIGSEGV)"
    assert [("variant" in each, "baseline" in each) for each in timing["rounds"]] == [
        (True, False)
    ] * 2


def test_two_that_do_not_fit_in_memory_are_not_paired(side, monkeypatch):
    monkeypatch.setattr(system, "usable_memory_mb", lambda: 20)
    assert "the device has 20 MB" in timed(side("variant"), side("baseline"), 2, 0.01)["unpaired"]


def test_a_slow_model_gets_fewer_rounds_and_samples(side):
    rounds = timed(side("variant", seconds=0.11), None, rounds=20, seconds=0.01)["rounds"]
    assert [len(each["variant"]["blocks_ms"][0]) for each in rounds] == [1] * FEWEST_ROUNDS


def test_rounds_that_other_work_disturbed_earn_more_up_to_a_limit(side, monkeypatch, tmp_path):
    def rounds_with(disturbed):
        def busy_cpu_seconds():
            processes = {line.split()[1] for line in trace.read_text().splitlines()}
            return next(ticks) if len(processes) <= 1 + disturbed else 0

        trace, ticks = tmp_path / "trace", count(step=10**6)
        trace.write_text("")
        monkeypatch.setattr(system, "busy_cpu_seconds", busy_cpu_seconds)
        return len(timed(side("variant", seconds=0), None, rounds=4, seconds=60)["rounds"])

    assert list(map(rounds_with, (0, 1, 9))) == [4, 5, 6]


def test_only_the_cpus_in_use_count_as_busy(tmp_path, monkeypatch):
    lines = [f"cpu{n} 100 10 30 9000 700 20 15 25 50 0" for n in ("", 0, 1, 10)]
    (tmp_path / "stat").write_text("\n".join([*lines, "intr 1 2 3"]))
    monkeypatch.setattr(system, "STAT", tmp_path / "stat")
    monkeypatch.setattr(system.os, "sched_getaffinity", lambda _: {0, 10})
    assert system.busy_cpu_seconds() == 4


class Clock:
    """Time passes only inside `run`."""

    def __init__(self, monkeypatch, durations):
        self.now, self.durations = 0.0, iter(durations)
        monkeypatch.setattr(loop, "perf_counter", lambda: self.now)

    def run(self, inputs):
        self.now += next(self.durations)


def test_fetching_the_inputs_is_outside_the_timed_span(monkeypatch):
    clock = Clock(monkeypatch, [0.001, 0.002, 0.003])

    def slow_batches():
        while True:
            clock.now += 1
            yield {}

    assert loop.time_runs(clock.run, slow_batches(), 60, most=3) == pytest.approx([1, 2, 3])


def test_warm_up_lasts_until_the_latency_is_steady_or_gives_up(monkeypatch):
    settling = Clock(monkeypatch, [0.2, 0.1, 0.07, 0.05, 0.05])
    assert loop.warm_up(settling.run, repeat({})) == (pytest.approx(50), True)
    erratic = Clock(monkeypatch, [0.2, 0.1] * 9)
    assert loop.warm_up(erratic.run, repeat({}))[1] is False


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "150000 100000"}, 1.5),
        ({"cpu.max": "max 100000"}, None),
        ({"cpu.cfs_quota_us": "200000", "cpu.cfs_period_us": "100000"}, 2),
        ({"cpu.cfs_quota_us": "-1", "cpu.cfs_period_us": "100000"}, None),
        ({}, None),
    ],
)
def test_cpu_quotas_of_both_cgroup_versions(tmp_path, files, cores):
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert system.cpu_quota(tmp_path) == cores


@pytest.mark.parametrize(("quota", "cores"), [(None, 6), (3.5, 3), (0.5, 1), (64, 6)])
def test_default_threads_respect_affinity_and_quota(monkeypatch, tmp_path, quota, cores):
    monkeypatch.setattr(system.os, "sched_getaffinity", lambda _: set(range(6)))
    monkeypatch.setattr(system, "_own_cgroups", lambda _: [tmp_path])
    monkeypatch.setattr(system, "cpu_quota", lambda _: quota)
    assert system.usable_cores() == cores


@pytest.mark.parametrize("usual_s, built", [(0.05, 8), (0.3, 2), (2, 1)])
def test_each_batch_runs_before_the_timing_unless_that_takes_long(monkeypatch, usual_s, built):
    clock, seen = Clock(monkeypatch, []), []

    def run(batch):
        clock.now += usual_s if batch in seen else 60
        seen.append(batch)

    first_run_ms, latency_ms, _ = loop.start_up(run, [{"x": number} for number in range(8)])
    assert first_run_ms == 60_000
    assert len({batch["x"] for batch in seen}) == built
    if built != 2:
        assert latency_ms == pytest.approx(1000 * usual_s)
    assert (len(seen) == 2) == (built == 1)


def test_a_part_that_only_some_runs_tell_has_the_median_of_those():
    told = [{"compute_ms": 1, "copy_in_ms": 4}, {"compute_ms": 2}, {"compute_ms": 9, "late_ms": 7}]
    worker = Worker(None)
    worker._session, worker._batches = SimpleNamespace(parts=dict), iter(told)
    assert worker.parts(60, 3) == {"parts": {"compute_ms": 2, "copy_in_ms": 4, "late_ms": 7}}
