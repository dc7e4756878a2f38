"""The text of a cfg: sections of options."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from edgebench.errors import Failed, Unsupported
from edgebench.files import open_text

ALIASES = {"network": "net", "conv": "convolutional", "max": "maxpool"}
# Darknet drops blanks anywhere in a line.
BLANKS_AND_COMMENT = re.compile(r"\s|[#;].*")

Value = TypeVar("Value")


class Section:
    def __init__(self, kind: str, file: Path, line: int) -> None:
        self.kind = ALIASES.get(kind, kind)
        self._file = file
        self._line = line
        self._options: dict[str, tuple[str, int]] = {}  # each text, and its line
        self._read: dict[str, Any] = {}

    def add(self, key: str, text: str, line: int) -> None:
        if text:
            self._options.setdefault(key, (text, line))  # Darknet finds the first

    def where(self, key: str | None = None) -> str:
        if key not in self._options:
            return f"{self._file}, line {self._line}: [{self.kind}]"
        text, line = self._options[key]
        return f"{self._file}, line {line}: {key}={text}"

    def word(self, key: str, default: str) -> str:
        return self._get(key, default, str, "a word")

    def integer(self, key: str, default: int | None = None, least: int = 1) -> int:
        value = self._get(key, default, int, "a whole number")
        if value < least:
            raise Failed(f"{self.where(key)} must be at least {least}")
        return value

    def flag(self, key: str) -> bool:
        return bool(self.integer(key, 0, least=0))

    def integers(self, key: str, default: list[int] | None = None) -> list[int]:
        return self._get(key, default, lambda text: [*map(int, text.split(","))], "whole numbers")

    def length(self, key: str, default: float) -> float:
        return self._get(key, default, _positive, "a positive number")

    def lengths(self, key: str) -> list[float]:
        def parse(text: str) -> list[float]:
            return [*map(_positive, text.rstrip(",").split(","))]

        return self._get(key, None, parse, "positive numbers")

    def refuse_unless(self, **neutral: float | str | None) -> None:
        """Options that are not implemented, each with the value at which it does nothing."""
        for key, (text, _) in self._options.items():
            if key in neutral and _number_or_word(text) != neutral[key]:
                raise Unsupported(f"{self.where(key)} is not supported")

    def spelled_out(self) -> str:
        """The options that were asked for, with the defaults that stood in for missing ones."""
        lines = [f"[{self.kind}]"]
        for key, value in self._read.items():
            lines.append(f"{key}={','.join(map(str, value)) if isinstance(value, list) else value}")
        return "\n".join(lines) + "\n"

    def _get(
        self, key: str, default: Value | None, parse: Callable[[str], Value], expected: str
    ) -> Value:
        try:
            value = parse(self._options[key][0]) if key in self._options else default
        except ValueError:
            raise Failed(f"{self.where(key)} must be {expected}") from None
        if value is None:
            raise Failed(f"{self.where()} needs `{key}`")
        self._read[key] = value
        return value


def read_sections(file: Path) -> list[Section]:
    sections: list[Section] = []
    with open_text(file, errors="replace") as lines:  # a comment may be in any code page
        for number, line in enumerate(lines, 1):
            text = BLANKS_AND_COMMENT.sub("", line)
            key, equals, value = text.partition("=")
            if header := re.fullmatch(r"\[(\w+)]", text):
                sections.append(Section(header[1], file, number))
            elif sections and key and equals:
                sections[-1].add(key, value, number)
            elif text:
                expected = "a [section] or a key=value" if sections else "the [net] of a cfg"
                raise Failed(f"{file}, line {number}: {text[:40]!r} is not {expected}")
    if not sections or sections[0].kind != "net":
        raise Failed(f"{file} does not start with [net], as a Darknet cfg does")
    return sections


def _positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def _number_or_word(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text
