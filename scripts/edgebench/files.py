"""Files, as every stage reads and writes them."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from edgebench.errors import Failed, Transient

WORKBOOKS = (".xls", ".xlsx", ".ods", ".numbers")


@contextmanager
def open_text(file: Path, errors: str = "strict", newline: str | None = None) -> Iterator[TextIO]:
    """A file that a user or their tool saved: UTF-8, or what its byte order mark names."""
    if file.suffix.lower() in WORKBOOKS:
        raise Failed(f"{file} is a workbook; save it as CSV")
    try:
        with file.open("rb") as raw:
            encoding = json.detect_encoding(raw.read(4))
        with file.open(encoding=encoding, errors=errors, newline=newline) as text:
            yield text
    except UnicodeError:
        raise Failed(f"{file} is not UTF-8 text; save it as UTF-8") from None
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise Failed(f"{file} cannot be read: {error.strerror}") from None


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def write_json(path: Path, content: Any) -> None:
    """Write the file whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    with partial.open("w", encoding="utf-8") as text:
        json.dump(content, text, indent=1, allow_nan=False)  # dumps would hold it several times
        text.write("\n")
    partial.replace(path)


def sha256_of(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def sha256_of_json(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def sha256_of_all(paths: Iterable[Path]) -> str:
    """Of these files and of those in these folders. That of a single file is its own."""
    files = [each for path in paths for each in [path, *sorted(path.rglob("*"))] if each.is_file()]
    hashes = [sha256_of(file) for file in files]
    return hashes[0] if len(hashes) == 1 else sha256_of_json(hashes)


def weights_file(graph: Path) -> Path:
    """Where the weights are of a graph that is too large to hold them."""
    return graph.with_name(f"{graph.name}.data")


FULL_BELOW_BYTES = 10_000_000


def is_full(folder: Path) -> bool:
    return shutil.disk_usage(folder).free < FULL_BELOW_BYTES


def require_free_space(folder: Path, needed_bytes: int, purpose: str) -> None:
    free = shutil.disk_usage(folder).free
    if free < needed_bytes:
        raise Transient(
            f"the disk has {free / 1e6:,.0f} MB free, and {purpose} needs "
            f"{needed_bytes / 1e6:,.0f} MB"
        )


def as_text(cell: str) -> str:
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell


def from_text(cell: str) -> str:
    return cell[1:] if as_text(cell[1:]) == cell else cell
