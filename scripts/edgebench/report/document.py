"""The blocks that a report is made of. Their text is always plain: no markup is read."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from matplotlib.figure import Figure

from edgebench.report.theme import Symbol

Tone = Literal["good", "caution", "bad"]


@dataclass(frozen=True)
class Heading:
    text: str
    level: Literal[1, 2, 3] = 2
    new_page: bool = False


@dataclass(frozen=True)
class Paragraph:
    text: str
    quiet: bool = False


@dataclass(frozen=True)
class Callout:
    """A conclusion that stands out from the page."""

    subject: str
    headline: str
    sentences: list[str]
    tone: Tone


@dataclass(frozen=True)
class Facts:
    """Pairs of a label and what is known about it."""

    pairs: list[tuple[str, str]]

    @classmethod
    def known(cls, pairs: list[tuple[str, str]]) -> "Facts":
        """Without the empty and the repeated."""
        return cls(list(dict.fromkeys(pair for pair in pairs if pair[1])))


@dataclass(frozen=True)
class Column:
    title: str
    unit: str = ""
    numeric: bool = False
    quiet: bool = False


@dataclass(frozen=True)
class TableRow:
    cells: list[str]
    symbol: Symbol | None = None
    highlighted: bool = False


@dataclass(frozen=True)
class TableSection:
    title: str
    rows: list[TableRow]
    caution: bool = False
    """Whether the title holds a warning about the rows."""


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    sections: list[TableSection]


@dataclass(frozen=True)
class Chart:
    name: str
    """The stem of its image files."""
    title: str
    height: float
    """In points, without the title."""
    draw: Callable[[Figure], None]


Block = Heading | Paragraph | Callout | Facts | Table | Chart
Document = list[Block]


def one_line(text: str) -> str:
    """Turn line breaks and control characters, which a tool's error may hold, into spaces."""
    # No SVG file can hold these. The first stand for the bytes of a file name that is not UTF-8.
    text = re.sub(r"[\ud800-\udfff\ufffe\uffff]", "\ufffd", text)
    return re.sub(r"[\x00-\x20\x7f-\x9f]+", " ", text).strip()
