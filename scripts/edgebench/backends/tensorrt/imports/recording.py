"""An entry's files, read: how trtexec was run, and the times that it measured."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from edgebench.analysis.latency import COPIES, TAILS, copy_ms, tails_ms
from edgebench.backends.tensorrt.logs import exports
from edgebench.backends.tensorrt.logs.console import (
    Console,
    Profile,
    Summary,
    read_console,
    read_text,
)
from edgebench.backends.tensorrt.logs.exports import EngineLayer, Inference
from edgebench.backends.tensorrt.logs.placement import LoggedPlacement, read_placement
from edgebench.errors import Failed

# Not every path: a node's name, such as /layer1/conv/Conv, looks like one.
FOLDERS = re.compile(r"(?<![\w/.])(?:/(?:home|root|Users)|[A-Z]:\\Users)(?:[/\\][^\s/\\]+)*[/\\]")

PARTS = ("copy_in", "compute", "copy_out", "enqueue")

DEFAULT_WARM_UP_MS = 200.0
WITH_DLA = re.compile(r"xavier|orin|tegra|drive|thor", re.I)  # the GPUs that may have one
PLAIN_FLAG = re.compile(r"--\w+(=[\d.]+$)?")
# Each gives the shapes that were run. The later ones are only what was asked for.
SHAPES = (
    r"[Ii]nput binding for \S+ with dimensions (\d+(?:x\d+)+)",
    r"(?:Set shape of input tensor \S+|Automatically \w+ shape) to: (\d+(?:x\d+)+)",
    r"Input inference shape ?: \S+=(\d+(?:x\d+)+)",
)


@dataclass(frozen=True)
class Settings:
    """How trtexec was run. None stands for what its log does not tell."""

    # Reports are passed on, so neither holds a path or any other text of the user's.
    network: str | None = None  # a digest of the path that the engine was built from
    flags: tuple[str, ...] = ()  # with their values only where those are numbers
    allowed: frozenset[str] | None = None  # the precisions that the builder could choose from
    may_use_dla: bool = True
    shapes: tuple[tuple[int, ...], ...] = ()  # of the inputs, with their batch
    batch: int | None = None
    ignored_batch: int | None = None  # a --batch that had no effect
    warm_up_ms: float = DEFAULT_WARM_UP_MS
    timed_while_profiling: bool = False
    copies: bool = True
    streams: int = 1
    queries_per_run: int = 1  # trtexec multiplies its counts by --batch, whatever the model is


@dataclass(frozen=True)
class Recording:
    console: Console | None
    settings: Settings
    placement: LoggedPlacement | None
    profile: Profile | None
    inferences: list[Inference]
    information: list[EngineLayer]
    notes: list[str]


@dataclass
class Times:
    latency_ms: float
    tails_ms: dict[int, float]
    parts: dict[str, float]
    timed_by: str = "runs"
    notes: list[str] = field(default_factory=list)


def read_recording(files: dict[str, Path]) -> Recording:
    """What goes into a report names no folder, of this host or of the one that wrote the log."""
    try:
        return _read(files)
    except Failed as error:
        raise Failed(_without_folders(str(error), files)) from None


def _without_folders(text: str, files: dict[str, Path]) -> str:
    for file in files.values():
        text = text.replace(str(file), file.name)
    return FOLDERS.sub("", text)


def _read(files: dict[str, Path]) -> Recording:
    console, settings, placement, notes = None, Settings(), None, []
    if log := files.get("log"):
        console = read_console(log, excerpt=True)
        _require_success(console, log)
        settings = _settings_of(console, read_text(log))
        if console.passed is None:
            notes.append("The log lacks trtexec's last line, which tells whether the run passed.")
        try:
            placement = read_placement(log, excerpt=True)
        except Failed as error:  # the times are good without it
            cause = _without_folders(str(error), files)
            notes.append(f"The log does not tell where layers ran: {cause}.")
    profile = console.profile if console else None
    if "profile" in files:
        profile = exports.read_profile(files["profile"])
    if profile and not (profile.iterations > 0 and any(ms for _, ms in profile.layers)):
        raise Failed(f"the profile in {files.get('profile', log)} has timed nothing")
    inferences = exports.read_times(files["times"], settings.warm_up_ms) if "times" in files else []
    information = exports.read_layers(files["layer_info"]) if "layer_info" in files else []
    if profile and information:
        notes += _on_fit(profile, information, files["layer_info"])
    return Recording(console, settings, placement, profile, inferences, information, notes)


def _require_success(console: Console, log: Path) -> None:
    has_times = console.summary or console.profile
    if console.passed is False or (console.passed is None and console.errors and not has_times):
        cause = console.cause or "its errors went to stderr, so save the log with 2>&1"
        raise Failed(f"{log} is of a run that failed: {cause}")


def _on_fit(profile: Profile, information: list[EngineLayer], file: Path) -> list[str]:
    timed = {name for name, _ in profile.layers}
    missing = timed - {layer.name for layer in information}
    if 2 * len(missing) > len(timed):
        raise Failed(
            f"{file} is of another engine than the profile: it lacks {len(missing)} of its "
            f"{len(timed)} layers"
        )
    return [f"The layer information lacks {len(missing)} of the timed layers."] if missing else []


def read_times(recording: Recording) -> Times:
    """From the best source among the files."""
    console, profile, settings = recording.console, recording.profile, recording.settings
    if recording.inferences:
        times = _of_inferences(recording.inferences)
    elif console and console.summary and console.summary.latency:
        runs = (console.timed_queries or 0) // settings.queries_per_run
        times = _of_summary(console.summary, runs)
    elif profile:
        total_ms = sum(ms for _, ms in profile.layers) / profile.iterations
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


def runs_per_s(recording: Recording, latency_ms: float) -> float | None:
    """Runs overlap, and wait for the host, so their rate is not one over the latency."""
    summary, settings = recording.console and recording.console.summary, recording.settings
    starts = [each.start_ms for each in recording.inferences]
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


def _settings_of(console: Console, text: str) -> Settings:
    words = (word.partition("=") for word in (console.command or "").split())
    flags = {name.removeprefix("--"): value for name, _, value in words if name.startswith("--")}
    stated = int(flags["batch"]) if flags.get("batch", "").isdigit() else None
    shapes, batch = _shapes(flags, text), None
    if "deploy" in flags or "uff" in flags:  # their tensors have no axis for the batch
        shapes, batch = (), stated or 1
    elif "onnx" not in flags and (stated or any(len(shape) == 3 for shape in shapes)):
        shapes = ()  # a loaded engine may be of either kind
    elif len(leading := {shape[0] for shape in shapes}) == 1:
        batch = leading.pop()
    major = int((console.version or "7").partition(".")[0])
    profiles = not flags.keys().isdisjoint(["dumpProfile", "exportProfile"])
    warm_up = re.fullmatch(r"\d+(\.\d*)?", flags.get("warmUp", ""))
    uses_dla = console.dla_core is not None or "useDLACore" in flags
    # A loaded engine may be for the DLA without --useDLACore.
    is_unknown = not flags or "loadEngine" in flags
    network = flags.get("onnx") or flags.get("deploy") or flags.get("uff")
    streams = flags.get("infStreams") or flags.get("streams", "")
    return Settings(
        network=network and hashlib.sha256(network.encode()).hexdigest()[:12],
        flags=tuple(
            found[0] for found in map(PLAIN_FLAG.match, (console.command or "").split()) if found
        ),
        allowed=None if major >= 11 else _allowed(console, flags, uses_dla),
        may_use_dla=uses_dla or (is_unknown and _may_have_dla(console.device)),
        shapes=shapes,
        batch=batch,
        ignored_batch=stated if "onnx" in flags and stated != 1 else None,
        warm_up_ms=float(warm_up[0]) if warm_up else DEFAULT_WARM_UP_MS,
        timed_while_profiling=profiles and "separateProfileRun" not in flags and major < 11,
        copies=_copies(console, flags, major),
        streams=console.streams or (int(streams) if streams.isdigit() else 1),
        queries_per_run=stated or 1,
    )


def _may_have_dla(gpu: str | None) -> bool:
    return gpu is None or bool(WITH_DLA.search(gpu))


def _copies(console: Console, flags: dict[str, str], major: int) -> bool:
    if console.copies is not None:
        return console.copies
    return "includeDataTransfers" in flags if major >= 11 else "noDataTransfers" not in flags


def _shapes(flags: dict[str, str], text: str) -> tuple[tuple[int, ...], ...]:
    asked = re.findall(r":(\d+(?:x\d+)+)", flags.get("shapes") or flags.get("optShapes", ""))
    found = next(filter(None, (re.findall(pattern, text) for pattern in SHAPES)), asked)
    return tuple(tuple(map(int, shape.split("x"))) for shape in found)


def _allowed(console: Console, flags: dict[str, str], uses_dla: bool) -> frozenset[str] | None:
    if "loadEngine" in flags or "stronglyTyped" in flags:
        return None
    if console.allowed_precision:
        allowed = set(console.allowed_precision.lower().split("+"))
    else:
        # An excerpt's command may be cut short, so a flag that is missing proves nothing.
        allowed = {"fp16", "int8"} if "best" in flags else flags.keys() & {"fp16", "int8"}
        allowed |= {"fp32"} if allowed else set()
    if "fp32" not in allowed:
        return None
    # The DLA has no FP32, so trtexec allows FP16 unasked.
    return frozenset(allowed | ({"fp16"} if uses_dla and "int8" not in allowed else set()))
