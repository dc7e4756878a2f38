"""The columns of time, from the best source among an entry's files."""

from dataclasses import dataclass, field
from statistics import median

from edgebench.analysis.latency import COPIES, TAILS, copy_ms, tails_ms
from edgebench.backends.tensorrt.imports.evidence import Evidence
from edgebench.backends.tensorrt.logs.exports import Inference
from edgebench.backends.tensorrt.logs.timings import Summary
from edgebench.errors import Failed

PARTS = ("copy_in", "compute", "copy_out", "enqueue")


@dataclass
class Times:
    latency_ms: float
    tails_ms: dict[int, float]
    parts: dict[str, float]
    timed_by: str = "runs"
    notes: list[str] = field(default_factory=list)


def read_times(evidence: Evidence) -> Times:
    console, profile, settings = evidence.console, evidence.profile, evidence.settings
    if evidence.inferences:
        times = _of_inferences(evidence.inferences)
    elif console and console.summary and console.summary.latency:
        runs = (console.timed_queries or 0) // settings.queries_per_run
        times = _of_summary(console.summary, runs)
    elif profile:
        total_ms = sum(layer.total_ms for layer in profile.layers) / profile.iterations
        note = "The latency is the sum of the profiled layers, without the host's copies."
        times = Times(total_ms, {}, {"compute_ms": total_ms}, "layers", [note])
    else:
        raise Failed(
            "its files have no latency: that takes trtexec's whole performance summary, a "
            "profile, or the file of --exportTimes"
        )
    if not times.latency_ms:
        raise Failed("its files tell a latency of 0 ms")
    if times.timed_by != "runs":
        return times
    if settings.timed_while_profiling:
        times.parts.pop("enqueue_ms", None)  # under the profiler it waits for the GPU
        times.timed_by = "profiled runs"
        times.notes.append("The runs were timed under the profiler, which slows them.")
    if not settings.copies or copy_ms(times.parts) == 0:
        times.parts = {name: ms for name, ms in times.parts.items() if name not in COPIES}
        times.timed_by += " without copies"
        times.notes.append("The latency leaves out the copies to and from the GPU: none were made.")
    if settings.streams > 1:
        times.timed_by += f" on {settings.streams} streams"
        times.notes.append(
            f"{settings.streams} streams shared the GPU, so the latency is not that of a run "
            "alone; the throughput is that of all together."
        )
    return times


def runs_per_s(evidence: Evidence, latency_ms: float) -> float | None:
    """Runs overlap, and wait for the host, so their rate is not one over the latency."""
    summary, settings = evidence.console and evidence.console.summary, evidence.settings
    starts = [each.start_ms for each in evidence.inferences]
    if summary and summary.throughput_qps:  # 7.1 prints 0 where the batch is explicit
        return summary.throughput_qps / settings.queries_per_run
    if starts and max(starts) > min(starts):
        return 1000 * (len(starts) - 1) / (max(starts) - min(starts))
    return 1000 / latency_ms if settings.streams == 1 else None


def _of_inferences(inferences: list[Inference]) -> Times:
    samples = [each.latency_ms for each in inferences]
    names = [f"{part}_ms" for part in PARTS]
    parts = {name: median(getattr(each, name) for each in inferences) for name in names}
    return Times(median(samples), tails_ms(samples), parts)


def _of_summary(summary: Summary, runs: int) -> Times:
    assert summary.latency
    told = summary.latency.percentiles_ms
    tails = {tail: told[tail] for tail, fewest in TAILS.items() if runs >= fewest and tail in told}
    timings = {f"{part}_ms": getattr(summary, part) for part in PARTS}
    parts = {name: timing.median_ms for name, timing in timings.items() if timing}
    return Times(summary.latency.median_ms, tails, parts)
