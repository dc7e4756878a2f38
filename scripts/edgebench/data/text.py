"""Users' text files, and the words and numbers in them."""

import json
import re
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from edgebench.errors import Failed

WHOLE_NUMBER = re.compile(r"\+?(\d{1,18})(?:[.,]0+)?")
WORKBOOKS = (".xls", ".xlsx", ".ods", ".numbers")


@contextmanager
def open_text(file: Path) -> Iterator[TextIO]:
    """UTF-8, or the Unicode encoding that its byte order mark names."""
    if file.suffix.lower() in WORKBOOKS:
        raise Failed(f"{file} is a workbook; save it as CSV")
    try:
        with file.open("rb") as raw:
            encoding = json.detect_encoding(raw.read(4))
        with file.open(encoding=encoding) as text:
            yield text
    except UnicodeError:
        raise Failed(f"{file} is not UTF-8 text; save it as UTF-8") from None
    except (FileNotFoundError, PermissionError) as error:
        raise Failed(f"{file} cannot be read: {error.strerror}") from None


def whole_number(text: str) -> int | None:
    """Also as spreadsheets and pandas write one: 3.0."""
    match = WHOLE_NUMBER.fullmatch(text)
    return int(match[1]) if match else None


def folded(text: str) -> str:
    """The same for any case, and for an accent as macOS or as Windows stores it."""
    return unicodedata.normalize("NFC", text).casefold()


def count_note(what: str, names: Collection[str]) -> list[str]:
    """A note on these names, if there are any."""
    return [f"{what}: {len(names):,}, such as {next(iter(names))}."] if names else []
