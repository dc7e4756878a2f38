"""A variant's speed and cost columns, from timing.json."""

from itertools import chain
from statistics import fmean, median
from typing import Any

import numpy as np

from edgebench.analysis.intervals import Interval, geometric_mean
from edgebench.analysis.throttling import throttling

ENDS = 5  # a sustained run's first fifth is held against its last


def application_values(measured: dict[str, Any], batch: int) -> dict[str, Any]:
    """`measured` has an entry for each of those keys that the study has."""
    done = {key: each for key, each in measured.items() if "fault" not in each}
    faults = {key: each["fault"] for key, each in measured.items() if "fault" in each}
    values: dict[str, Any] = {"not_measured": faults}
    if steps := done.get("end_to_end"):
        values |= {key: steps[key] for key in ("preprocess_ms", "postprocess_ms")}
    if beside := done.get("background_command"):
        values["contended_ms"] = beside["contended_ms"]
        values["contention"] = beside["contended_ms"] / beside["alone_ms"]
    if sustained := done.get("sustained"):
        latencies = [latency for _, _, latency in sustained["steps"]]
        count = max(1, len(latencies) // ENDS)
        values["sustained_ms"] = median(latencies[-count:])
        if len(latencies) > 1:
            values["drift"] = values["sustained_ms"] / median(latencies[:count])
    if loadgen := done.get("scenario"):
        values["loadgen_p90_ms"] = loadgen["p90_ms"]
        values["loadgen_throughput"] = loadgen["batches_per_s"] and batch * loadgen["batches_per_s"]
        values["loadgen"] = {key: loadgen[key] for key in ("scenario", "valid", "version")}
    return values


# The fewest samples with which each tail is given.
TAILS = {90: 64, 99: 662}
SAMPLING_LOAD = 0.01
SAMPLING_KNOWN_FROM_S = 2  # the kernel counts a program's CPU time in ticks

Round = dict[str, Any]


def latencies_ms(rounds: list[Round]) -> list[float]:
    return list(chain.from_iterable(_blocks(rounds)))


def latency_ms(rounds: list[Round], side: str = "variant") -> float:
    """Blocks count alike: a slow one has fewer runs, and not equally so for every side."""
    return median(map(median, _blocks(rounds, side)))


def round_ratio(one_round: Round, side: str = "baseline", over: str = "variant") -> float:
    """The median over turns, each of which compares two blocks that lie close in time."""
    turns = zip(_blocks([one_round], side), _blocks([one_round], over), strict=True)
    return median(median(above) / median(below) for above, below in turns)


def speedup(rounds: list[Round], baseline_ms: float) -> Interval:
    """Runs within one process are not independent, so the unit of evidence is the round. The
    interval is that of the rounds' ratios, widened to reach as far from the ratio of latencies."""
    ratio, paired = baseline_ms / latency_ms(rounds), geometric_mean(list(map(round_ratio, rounds)))
    shift = ratio / paired.value
    return Interval(ratio, paired.low * min(1, shift), paired.high * max(1, shift))


def speed_values(timing: dict[str, Any], batch: int, macs: int | None) -> dict[str, Any]:
    rounds, usage = [each for each in timing["rounds"] if each["counted"]], timing["usage"]
    samples, latency = latencies_ms(rounds), latency_ms(rounds)
    throughput = batch * 1000 / latency
    by_round = [latency_ms([each]) for each in rounds]
    spread = geometric_mean(by_round)
    values = {
        "latency_ms": latency,
        "latency_low_ms": latency * spread.low / spread.value,
        "latency_high_ms": latency * spread.high / spread.value,
        "rounds": len(rounds),
        "threads": timing["threads"],
        **_against_yardstick(rounds),
        **application_values(timing["application"], batch),
        **{
            f"latency_p{percent}_ms": float(np.percentile(samples, percent))
            for percent, fewest in TAILS.items()
            if len(samples) >= fewest
        },
        "throughput": throughput,
        "gops": 2 * macs * throughput / 1e9 if macs else None,
        **{key: median(r["variant"][key] for r in rounds) for key in ("load_ms", "first_run_ms")},
        **usage,
        **part_values(timing["parts"]),
        "energy_mj": usage["power_w"] and usage["power_w"] * latency,
        "timing": {
            "rounds": len(rounds),
            "samples": len(samples),
            "threads": timing["threads"],
            "cpus": timing["cpus"],
        },
        "settings": timing["settings"],
        "throttling": throttling(timing["state"], usage["gpu_percent"]),
        "round_latencies_ms": by_round,
        "steady": 2 * sum(each["variant"]["steady"] for each in rounds) >= len(rounds),
        "other_load": fmean(each["turn_loads"][t] for each in rounds for t in each["counted"]),
        "sampling_load": _sampling_load(rounds),
    }
    if timing["unpaired"]:
        cause = timing["unpaired"].rstrip(".")
        return values | {"reason": f"Timed alone, without the baseline: {cause}."}
    if not timing["baseline_blocks_ms"]:  # with no reason for that, this variant is the baseline
        return values | Interval(1.0, 1.0, 1.0).named("speedup") | {"baseline_latency_ms": latency}
    baseline_ms = median(timing["baseline_blocks_ms"])
    return {
        **values,
        **speedup(rounds, baseline_ms).named("speedup"),
        "baseline_latency_ms": baseline_ms,
        "round_speedups": list(map(round_ratio, rounds)),
        "heat": timing["heat"],
    }


def _blocks(rounds: list[Round], side: str = "variant") -> list[list[float]]:
    return [each[side]["blocks_ms"][turn] for each in rounds for turn in each["counted"]]


def _against_yardstick(rounds: list[Round]) -> dict[str, Any]:
    if "yardstick" not in rounds[0]:
        return {}
    ratio = geometric_mean([round_ratio(each, "variant", "yardstick") for each in rounds])
    ((name, version),) = rounds[0]["yardstick"]["versions"].items()
    return ratio.named("yardsticks") | {"yardstick": f"{name} on {version}"}


def part_values(parts: dict[str, float]) -> dict[str, Any]:
    copies = [parts[name] for name in ("copy_in_ms", "copy_out_ms") if name in parts]
    return {
        "parts": parts,
        "copy_ms": sum(copies) if copies else None,
        "compute_ms": parts.get("compute_ms"),
    }


def timing_notes(timing: dict[str, Any]) -> list[str]:
    rounds, problems = timing["rounds"], timing["state"]["problems"]
    if timing["apart"]:
        apart = f"It was timed apart from the other variants: {timing['apart'].rstrip('.')}."
        problems = [*problems, apart]
    known = sum(each["seconds"] for each in rounds) >= SAMPLING_KNOWN_FROM_S
    if not known or _sampling_load(rounds) <= SAMPLING_LOAD:
        return problems
    return [
        *problems,
        f"Reading the sensors took over {SAMPLING_LOAD:.0%} of the CPUs during the timing. If "
        "`power_command` is set, let it rest longer between readings.",
    ]


def _sampling_load(rounds: list[Round]) -> float:
    return fmean([each["sampling_load"] for each in rounds], [each["seconds"] for each in rounds])
