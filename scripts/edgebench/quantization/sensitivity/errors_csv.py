"""errors.csv. Only the standard library, so that any stage can read it."""

import csv
import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from edgebench.files import as_text


class Row(NamedTuple):
    node: str
    op: str
    tensor: str
    sqnr_db: float | None = None  # of the tensor, with everything quantized
    alone_sqnr_db: float | None = None  # of the model's worst output, with only this node quantized
    local_sqnr_db: float | None = None  # of the tensor, with only this node quantized
    counted_with: str = ""  # the node that those two are about, if it is another
    samples: int | None = None
    note: str = ""


def write_errors(table: Path, rows: Iterable[Row]) -> None:
    """Worst first, each node before those counted with it, and otherwise in the order given."""

    def rank(row: Row) -> tuple[float, str, bool]:
        if row.alone_sqnr_db is None:
            return math.inf, "", False
        return row.alone_sqnr_db, row.counted_with or row.node, bool(row.counted_with)

    with table.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(Row._fields)
        writer.writerows(map(_cell, row) for row in sorted(rows, key=rank))


def worst_nodes(table: Path, count: int) -> list[tuple[str, float]]:
    """Each with its `alone_sqnr_db`. A job that could not be done leaves an empty file."""
    with table.open(newline="", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if not row["counted_with"]]
    ranked = {_name(r["node"]): float(r["alone_sqnr_db"]) for r in rows if r["alone_sqnr_db"]}
    return list(ranked.items())[:count]


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.2f}"
    return as_text(value) if isinstance(value, str) else value


def _name(cell: str) -> str:
    return cell[1:] if as_text(cell[1:]) == cell else cell
