"""Reads a JSON object's lists one item at a time: an annotation file can be half a gigabyte."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from edgebench.datasets.text import open_text
from edgebench.errors import Failed

CHUNK = 1 << 18
SPACE = re.compile(r"\s*")


def list_items(file: Path) -> Iterator[tuple[str, Any]]:
    """(key, item) for each item of each list in the top-level object."""
    with open_text(file) as text:
        reader = _Reader(file, text)
        reader.expect("{")
        for _ in reader.members("}"):
            key = reader.value()
            reader.expect(":")
            if reader.take("["):
                yield from ((key, reader.value()) for _ in reader.members("]"))
            else:
                reader.value()
        if reader.peek():
            raise reader.fault("more follows the object")


class _Reader:
    def __init__(self, file: Path, text: TextIO) -> None:
        self._file, self._text = file, text
        self._buffer, self._at, self._lines_before = "", 0, 0
        self._decoder = json.JSONDecoder()

    def peek(self) -> str:
        while True:
            self._at = SPACE.match(self._buffer, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._buffer) or not self._read_more():
                return self._buffer[self._at : self._at + 1]

    def take(self, mark: str) -> bool:
        found = self.peek() == mark
        self._at += found
        return found

    def expect(self, mark: str) -> None:
        if not self.take(mark):
            found = repr(self.peek()) if self.peek() else "the end of the file"
            raise self.fault(f"expected {mark!r}, but found {found}")

    def members(self, closing: str) -> Iterator[None]:
        """Stops before each, for the caller to read it."""
        if self.take(closing):
            return
        yield
        while self.take(","):
            yield
        self.expect(closing)

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                if not self._read_more():
                    self._at = error.pos
                    raise self.fault(error.msg.removesuffix(" at").lower()) from None
                continue
            # A number may go on past the buffer, even after its "." or "e-".
            if end + 2 < len(self._buffer) or not self._read_more():
                self._at = end
                return value

    def fault(self, cause: str) -> Failed:
        line = self._lines_before + self._buffer.count("\n", 0, self._at) + 1
        return Failed(f"{self._file}, line {line}: this is not a valid JSON object: {cause}")

    def _read_more(self) -> bool:
        more = self._text.read(max(CHUNK, len(self._buffer) - self._at))
        if more:
            self._lines_before += self._buffer.count("\n", 0, self._at)
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)
