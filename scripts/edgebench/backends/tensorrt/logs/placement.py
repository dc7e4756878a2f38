"""What a build's log says runs on the DLA, what on the GPU and why, and what lacked a scale."""

import re
from dataclasses import dataclass
from pathlib import Path

from edgebench.backends.tensorrt.logs.console import Line, read_run, read_text
from edgebench.backends.tensorrt.logs.exports import EngineLayer
from edgebench.errors import Failed

HEADING = re.compile(r"-+ Layers [Rr]unning on (DLA|GPU)(:| -+)")
ENTRY = re.compile(r"\[(Dla|Gpu)Layer\] (?:([A-Z][A-Z_0-9]+): )?(.+)")
FALLBACKS = [
    r"Layer '(?P<layer>.+)' \(\w+\): (?P<reason>.+?)\.? Switching this layer's device",
    r"Default DLA is enabled but layer (?P<layer>.+) is (?P<reason>not \w+ on DLA), falling back",
    r"(?P<reason>DLA .+)\. Switching to GPU for layer (?P<layer>.+)",
    r"(?P<reason>DLA .+)\. Switching (?P<layer>.+) device type to GPU",
]

MISSING = re.compile(r"Missing scale and zero-point for tensor (.+?), expect fall back")


@dataclass(frozen=True)
class Entry:
    name: str
    kind: str | None = None  # such as SHUFFLE, from 8.4


@dataclass(frozen=True)
class LoggedPlacement:
    """`dla` and `gpu` are None where the log lists no layers, as happens without --verbose."""

    dla: tuple[Entry, ...] | None
    gpu: tuple[Entry, ...] | None
    fallbacks: dict[str, str]  # the reason, by the layer's name

    def layers(self) -> list[EngineLayer]:
        listed = {"dla": self.dla or (), "gpu": self.gpu or ()}
        return [
            EngineLayer(each.name, device=device) for device in listed for each in listed[device]
        ]


def read_placement(file: Path, excerpt: bool = False) -> LoggedPlacement:
    run = read_run(file, excerpt)
    listed = _listed([line.text for line in run if line.level not in ("W", "E")])
    if len(listed) == 1:
        raise Failed(f"{file} is cut off: it lists the layers on the {next(iter(listed))} only")
    dla, gpu = (tuple(listed[device]) if listed else None for device in ("DLA", "GPU"))
    if listed and not (dla or gpu):
        raise Failed(f"the list of layers in {file} is cut off or of an unknown format")
    return LoggedPlacement(dla, gpu, _fallbacks(run))


def read_missing_scales(log: Path) -> set[str]:
    """The tensors for which a build found no scale, the parser's own among them."""
    return set(MISSING.findall(read_text(log)))


def _listed(lines: list[str]) -> dict[str, list[Entry]]:
    """The last list counts: calibration builds an engine of its own first."""
    listed: dict[str, list[Entry]] = {}
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if heading := HEADING.fullmatch(line):
            if heading[1] == "DLA":
                listed.clear()
            on_one_line = heading[2] == ":" and not HEADING.fullmatch(following)  # version 7
            listed[heading[1]] = list(map(Entry, _names(following))) if on_one_line else []
        elif entry := ENTRY.fullmatch(line):
            listed.setdefault(entry[1].upper(), []).append(Entry(entry[3], entry[2]))
    return listed


def _names(line: str) -> list[str]:
    """Splits at commas, except those inside a name such as `PWN(a, b)` or `{a,b}`."""
    names, start, depth = [], 0, 0
    for mark in re.finditer(r"[({\[]|[)}\]]|,(?: |$)", line):
        if not mark[0].startswith(","):
            depth += 1 if mark[0] in "({[" else -1
        elif depth <= 0:
            names.append(line[start : mark.start()])
            start = mark.end()
    return list(filter(None, [*names, line[start:]]))


def _fallbacks(run: list[Line]) -> dict[str, str]:
    found: dict[str, str] = {}
    earlier: list[str] = []  # the warnings since the last fallback
    for warning in (line.text for line in run if line.level == "W"):
        match = next(filter(None, (re.match(each, warning) for each in FALLBACKS)), None)
        if not match:
            earlier.append(warning)
            continue
        layer = match["layer"]
        found.setdefault(layer, _detail(layer, earlier) or match["reason"])
        earlier.clear()
    return found


def _detail(layer: str, warnings: list[str]) -> str | None:
    """TensorRT gives the cause, if at all, in a warning of its own just before."""
    names_it = re.compile(rf"(?:^|[ ']){re.escape(layer)}(?:[ :']|\.?$)")
    for warning in reversed(warnings):
        if names_it.search(warning) and ("DLA" in warning or warning.startswith(f"{layer}: ")):
            return warning.removeprefix(f"{layer}: ").rstrip(".")
    return None
