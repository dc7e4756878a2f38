"""Several variants in one measurement."""

import signal

import pytest

from edgebench.agent import heats, race, system
from edgebench.analysis.speed import speed_values
from edgebench.analysis.timing_file import timing_of
from support.timings import CONDITIONS


def run(sides, **more):
    return race.measure(sides, list(sides), 2, 0.05, **more)


def heats_of(measured):
    return {"".join(sorted(name[0] for name in each["processes"])) for each in measured["rounds"]}


def figures(measured, name):
    return speed_values(timing_of(measured | CONDITIONS, name), 1, None)


def test_all_take_turns_and_the_baseline_starts_once_a_round(side, tmp_path):
    measured = run({name: side(name) for name in ("baseline", "x", "y")})
    assert heats_of(measured) == {"bxy"}
    started = {tuple(line.split()[:2]) for line in (tmp_path / "trace").read_text().splitlines()}
    assert sum(name == "baseline" for name, _ in started) == 1 + 2
    assert figures(measured, "x")["heat"] == figures(measured, "y")["heat"]


def test_in_heats_a_speedup_is_still_the_ratio_of_two_rows(side, monkeypatch):
    monkeypatch.setattr(system, "usable_memory_mb", lambda: 450)
    sides = {"x": side("x", ballast_bytes=200_000_000), "y": side("y", ballast_bytes=200_000_000)}
    measured = run({"baseline": side("baseline", seconds=0.004), **sides})
    assert heats_of(measured) == {"bx", "by"}
    baseline, *rows = (figures(measured, name) for name in measured["rows"])
    for row in rows:
        assert row["speedup"] == pytest.approx(baseline["latency_ms"] / row["latency_ms"])
        assert row["speedup_low"] <= row["speedup"] <= row["speedup_high"]
    assert rows[0]["heat"] != rows[1]["heat"]


def test_two_that_cannot_share_an_accelerator_get_a_heat_each(side):
    sides = {name: side(name, needs_device=True) for name in "xy"}
    measured = run({"baseline": side("baseline"), **sides})
    assert (heats_of(measured), measured["unpaired"], measured["faults"]) == ({"bx", "by"}, {}, {})


def test_one_that_cannot_run_beside_the_baseline_leaves_both_timed_alone(side):
    measured = run({name: side(name, needs_device=True) for name in ("baseline", "x")})
    assert heats_of(measured) == {"b", "x"}
    assert "BlockingIOError" in measured["unpaired"]["x"]


def test_a_side_that_dies_or_hangs_costs_only_itself(side):
    sides = {"baseline": side("baseline"), "x": side("x")}
    sides["killed"] = side("killed", signal=signal.SIGKILL)
    sides["hung"] = side("hung", seconds=3600) | {"limit_s": 1}
    measured = run(sides)
    assert list(measured["rows"]) == ["baseline", "x"]
    assert measured["faults"] == {
        "killed": {
            "error": "the runner was killed, most likely for lack of memory",
            "transient": True,
        },
        "hung": {"error": "it did not answer within 1 s", "transient": False},
    }


def test_heats_are_as_full_as_memory_allows():
    needs_mb = {"baseline": 10, "a": 30, "b": 30, "huge": 95, "c": 85}
    assert heats.fill(needs_mb, 100) == [["baseline", "a", "b"], ["baseline", "c"], ["huge"]]
