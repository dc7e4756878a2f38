"""What a run of trtexec printed. Warnings and errors go to stderr, so a log needs both streams."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from edgebench.backends.tensorrt.logs.lines import Line, read_run, read_runs, require_end
from edgebench.backends.tensorrt.logs.timings import (
    NUMBER,
    Profile,
    Summary,
    profile_in,
    summary_in,
)
from edgebench.errors import Failed

Value = TypeVar("Value")
PARSER_ERRORS = ("ERROR: ", "While parsing node number ")


@dataclass(frozen=True)
class Error:
    text: str
    code: int | None  # TensorRT's; trtexec's own errors have none


@dataclass(frozen=True)
class Console:
    """None stands for what the log does not tell."""

    passed: bool | None  # None only in an excerpt
    version: str | None  # such as 8.5.2; version 7 prints none
    command: str | None  # as trtexec echoes it, without quotes
    errors: tuple[Error, ...]
    warnings: tuple[str, ...]
    # Such as FP32+FP16, or Strongly Typed. What the kernels use is in the layer information.
    allowed_precision: str | None
    device: str | None
    dla_core: int | None
    gpu_fallback: bool | None
    build_s: float | None
    copies: bool | None  # whether inputs and outputs went to and from the GPU
    streams: int | None
    warmup_queries: int | None
    timed_queries: int | None
    summary: Summary | None
    profile: Profile | None


def read_console(file: Path, excerpt: bool = False) -> Console:
    """Only an `excerpt` may lack the last line, which tells whether the run passed."""
    return _console(read_run(file, excerpt), file, excerpt)


def read_consoles(file: Path) -> list[Console]:
    """For a file to which several runs were appended."""
    runs = read_runs(file)
    for run in runs:
        require_end(run, file)
    return [_console(run, file, excerpt=False) for run in runs]


def release_of(number: str) -> str:
    """8502 is 8.5.2, and 101601 is 10.16.1."""
    minor_digits = 1 if len(number) == 4 else 2
    major, minor = divmod(int(number) // 100, 10**minor_digits)
    return f"{major}.{minor}.{int(number) % 100}"


def _console(run: list[Line], file: Path, excerpt: bool) -> Console:
    lines = [line.text for line in run]
    text = "\n".join(lines)

    def find(pattern: str, convert: Callable[[str], Value]) -> Value | None:
        found = re.search(f"^{pattern}", text, re.M)
        return convert(found[1]) if found else None

    program = find(r"&&&& \w+ (TensorRT\.\S+) ", str)
    if program not in (None, "TensorRT.trtexec"):
        raise Failed(f"{file} is a log of {program}, not of trtexec")
    command = find(r"&&&& [^#\n]*# (.+)", str)
    # With --loadEngine, older versions print the default precision, whatever the engine has.
    loaded = find(r"Load engine: (.+)", bool) or "--loadEngine=" in (command or "")
    dla_core = find(r"DLACore: (\d+)", int)
    fallback = find(r"(DLACore: \d+\(With GPU fallback|Allow GPU fallback for DLA: Enabled)", bool)
    return Console(
        passed=find(r"&&&& (PASSED|FAILED)\b", "PASSED".__eq__),
        version=find(r"&&&& \w+ \S+ \[TensorRT v(\d{4,6})\]", release_of)
        or find(r"TensorRT version: (\d+\.\d+\.\d+)", str),
        command=command,
        errors=tuple(_errors(run)),
        warnings=tuple(line.text for line in run if line.level == "W"),
        allowed_precision=None if loaded else find(r"Precision: ([^(\n]*[^(\s])", str),
        device=find(r"Selected Device: (.+)", str),
        dla_core=dla_core,
        gpu_fallback=None if dla_core is None or loaded else bool(fallback),
        build_s=find(rf"Engine built in ({NUMBER}) sec", float),
        copies=find(r"Data transfers: (Enabled|Disabled)", "Enabled".__eq__),
        streams=find(r"(?:Inference )?Streams: (\d+)", int),
        warmup_queries=find(r"Warmup completed (\d+) queries", int),
        timed_queries=find(r"Timing trace has (\d+) queries", int),
        # The verbose level explains each metric, under the label that its figures have.
        summary=summary_in([line.text for line in run if line.level != "V"], file, excerpt),
        profile=profile_in(lines, file),
    )


def _errors(run: list[Line]) -> Iterator[Error]:
    """The ONNX parser puts its cause on a second line, and in version 7 bypasses the logger."""
    for line, following in zip(run, [*run[1:], Line("", "")], strict=True):
        if line.level in ("E", "F") or (not line.level and line.text.startswith(PARSER_ERRORS)):
            goes_on = not following.level and re.match(r"\[\d+\] ", following.text)
            yield _error(f"{line.text} {following.text}" if goes_on else line.text)


def _error(text: str) -> Error:
    code = re.search(r"^Error\[(\d+)\]|Error Code (\d+)|^(\d+): ", text)
    return Error(text, int(code[1] or code[2] or code[3]) if code else None)
