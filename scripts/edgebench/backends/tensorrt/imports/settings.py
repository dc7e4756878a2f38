"""How trtexec was run, as far as its log tells."""

import hashlib
import re
from dataclasses import dataclass

from edgebench.backends.tensorrt.logs.console import Console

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
    """None stands for what is not told."""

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


def settings_of(console: Console, text: str) -> Settings:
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
