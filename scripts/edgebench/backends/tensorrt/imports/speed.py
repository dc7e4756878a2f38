"""The columns of time, from the best source among an entry's files."""

from statistics import median
from typing import Any

import numpy as np

from edgebench.backends.tensorrt.imports.evidence import Evidence
from edgebench.backends.tensorrt.logs.exports import Inference
from edgebench.backends.tensorrt.logs.timings import Summary
from edgebench.errors import Failed

TAILS = {90: 64, 99: 662}  # the fewest samples with which each is given, as for a measured row
PARTS = ("copy_in", "compute", "copy_out", "enqueue")
COPIES = ("copy_in_ms", "copy_out_ms")


def speed_values(evidence: Evidence) -> tuple[dict[str, Any], list[str]]:
    """With `timed_by`, which tells the source, and `runs_per_s`; and notes for the report."""
    console, profile, settings, notes = evidence.console, evidence.profile, evidence.settings, []
    if evidence.inferences:
        values = _of_inferences(evidence.inferences)
    elif console and console.summary and console.summary.latency:
        runs = (console.timed_queries or 0) // settings.queries_per_run
        values = _of_summary(console.summary, runs)
    elif profile:
        total_ms = sum(layer.total_ms for layer in profile.layers) / profile.iterations
        values = {"latency_ms": total_ms, "parts": {"compute_ms": total_ms}, "timed_by": "layers"}
        notes.append("The latency is the sum of the profiled layers, without the host's copies.")
    else:
        raise Failed(
            "its files have no latency: that takes trtexec's whole performance summary, a "
            "profile, or the file of --exportTimes"
        )
    if not values["latency_ms"]:
        raise Failed("its files tell a latency of 0 ms")
    parts = values["parts"]
    copies = [parts[name] for name in COPIES if name in parts]
    copy_ms = sum(copies) if copies else None
    if values["timed_by"] == "runs":
        if settings.timed_while_profiling:
            parts.pop("enqueue_ms", None)  # under the profiler it waits for the GPU
            values["timed_by"] = "profiled runs"
            notes.append("The runs were timed under the profiler, which slows them.")
        if not settings.copies or copy_ms == 0:
            copy_ms, parts = None, {name: ms for name, ms in parts.items() if name not in COPIES}
            values["timed_by"] += " without copies"
            notes.append("The latency leaves out the copies to and from the GPU: none were made.")
        if settings.streams > 1:
            values["timed_by"] += f" on {settings.streams} streams"
            notes.append(
                f"{settings.streams} streams shared the GPU, so the latency is not that of a run "
                "alone; the throughput is that of all together."
            )
    return values | {
        "parts": parts,
        "copy_ms": copy_ms,
        "compute_ms": parts.get("compute_ms"),
        "runs_per_s": _runs_per_s(evidence, values["latency_ms"]),
    }, notes


def _runs_per_s(evidence: Evidence, latency_ms: float) -> float | None:
    """Runs overlap, and wait for the host, so their rate is not one over the latency."""
    summary, settings = evidence.console and evidence.console.summary, evidence.settings
    starts = [each.start_ms for each in evidence.inferences]
    if summary and summary.throughput_qps:  # 7.1 prints 0 where the batch is explicit
        return summary.throughput_qps / settings.queries_per_run
    if starts and max(starts) > min(starts):
        return 1000 * (len(starts) - 1) / (max(starts) - min(starts))
    return 1000 / latency_ms if settings.streams == 1 else None


def _of_inferences(inferences: list[Inference]) -> dict[str, Any]:
    samples = [each.latency_ms for each in inferences]
    names = [f"{part}_ms" for part in PARTS]
    return {
        "latency_ms": median(samples),
        **{
            f"latency_p{percent}_ms": float(np.percentile(samples, percent))
            for percent, fewest in TAILS.items()
            if len(samples) >= fewest
        },
        "parts": {name: median(getattr(each, name) for each in inferences) for name in names},
        "timed_by": "runs",
    }


def _of_summary(summary: Summary, runs: int) -> dict[str, Any]:
    assert summary.latency
    timings = {f"{part}_ms": getattr(summary, part) for part in PARTS}
    return {
        "latency_ms": summary.latency.median_ms,
        **{
            f"latency_p{percent}_ms": summary.latency.percentiles_ms.get(percent)
            for percent, fewest in TAILS.items()
            if runs >= fewest
        },
        "parts": {name: timing.median_ms for name, timing in timings.items() if timing},
        "timed_by": "runs",
    }
