"""A log as messages, whatever terminal, editor or forum it has passed through."""

import re
from dataclasses import dataclass
from pathlib import Path

from edgebench.errors import Failed
from edgebench.files import open_text
from edgebench.tool_output import ANSI_ESCAPE

# Two streams in one file can put two dates on a line. TensorRT's own logger puts [TRT] first.
PREFIX = re.compile(
    r"\s*(?:\[\d+/\d+/\d+-[\d:]+\] ?)*(?:(?:\[TRT\] )?\[([FEWIV])\] ?(?:\[TRT\] ?)?)?"
)
BANNER = re.compile(r"&&&& (RUNNING|PASSED|FAILED)\b")


@dataclass(frozen=True)
class Line:
    level: str  # F, E, W, I, V, or empty
    text: str

    @property
    def banner(self) -> str | None:
        found = BANNER.match(self.text)
        return found[1] if found else None


def read_text(file: Path) -> str:
    # A console holds whatever was printed, and a terminal's recording doubles its returns.
    with open_text(file, errors="replace", newline="") as saved:
        text = saved.read()
    if not text.strip():
        raise Failed(f"{file} is empty")
    return re.sub(r"\r+\n?", "\n", ANSI_ESCAPE.sub("", text))


def read_runs(file: Path) -> list[list[Line]]:
    """The lines of each run of trtexec that was written to the file."""
    runs: list[list[Line]] = [[]]
    for line in map(_line, read_text(file).split("\n")):
        if line.banner == "RUNNING" and any(each.banner for each in runs[-1]):
            runs.append([])
        runs[-1].append(line)
    if not any(line.level or line.banner for line in runs[0]):
        raise Failed(f"{file} is not a log of trtexec")
    return runs


def read_run(file: Path, excerpt: bool) -> list[Line]:
    first, *others = read_runs(file)
    if others:
        raise Failed(f"{file} holds {1 + len(others)} runs of trtexec, where one is expected")
    if not excerpt:
        require_end(first, file)
    return first


def require_end(run: list[Line], file: Path) -> None:
    if not any(line.banner in ("PASSED", "FAILED") for line in run):
        raise Failed(f"{file} is cut off: trtexec's last line, PASSED or FAILED, is missing")


def _line(raw: str) -> Line:
    prefix = PREFIX.match(raw)
    assert prefix  # all of it is optional
    return Line(prefix[1] or "", raw[prefix.end() :].strip())
