"""Which column of a label table holds what."""

from itertools import chain
from pathlib import Path

from edgebench.data.parts import part_named
from edgebench.data.text import heading
from edgebench.errors import Failed

# Of columns that say the same, the earlier wins.
LABEL_HEADINGS = (
    *("label", "labels", "class", "target", "category", "groundtruth", "gt", "truth"),
    *("labelid", "labelindex", "classid", "classindex", "classidx", "categoryid"),
    *("synset", "wnid", "labelname", "classname", "categoryname"),
)
PART_HEADINGS = {"split", "set", "subset", "dataset", "part", "partition", "phase", "usage"}

Row = list[str]
Columns = dict[str, str | int]  # for `file` and `label`: a heading, or a position from 1


def cell_of(row: Row, column: int) -> str:
    return row[column] if column < len(row) else ""


def named(header: Row, asked: str | int) -> list[int]:
    if isinstance(asked, int):
        return [asked - 1]
    exact = [n for n, cell in enumerate(header) if cell == asked]
    return exact or [n for n, cell in enumerate(header) if cell and heading(cell) == heading(asked)]


def header_among(rows: list[Row], columns: Columns) -> Row | None:
    """The last with a known heading, as a row of units may follow; else the last."""
    known = {
        *LABEL_HEADINGS,
        *(heading(each) for each in columns.values() if isinstance(each, str)),
    }
    wide = [row for row in reversed(rows) if sum(map(bool, row)) > 1]
    return next(chain((row for row in wide if known.intersection(map(heading, row))), wide), None)


def part_column(header: Row | None, rows: list[Row]) -> int | None:
    """One that says which images are for training."""
    for column, title in enumerate(header or []):
        cells = (cell_of(row, column) for row in rows)
        if heading(title) in PART_HEADINGS and any(map(part_named, cells)):
            return column
    return None


def label_column(
    table: Path,
    header: Row | None,
    rows: list[Row],
    file_column: int,
    part_column: int | None,
    asked: str | int | None,
) -> tuple[int, list[str]]:
    if asked is not None:
        return _asked_for(table, header, file_column, asked), []
    filled = sorted({n for row in rows for n, cell in enumerate(row) if cell})
    filled = [column for column in filled if column not in (file_column, part_column)]
    if header:
        if likely := _by_heading(header, file_column):
            first = likely[0]
            groupings = {_grouping(rows, column) for column in likely if column in filled}
            if heading(header[first]) == "label" or len(groupings) <= 1:
                note = f"The labels are the column {header[first]!r} of {table.name}."
                return first, [note] if likely[1:] else []
            filled = sorted(likely)
        filled = [column for column in filled if cell_of(header, column)] or filled
    if len(filled) <= 1:
        return (filled or [file_column + 1])[0], []
    if header:
        raise Failed(
            f"{table} has the columns {_listed([cell_of(header, n) for n in filled])}; name the "
            "one with the labels in the data set's `columns: {label: NAME}`"
        )
    column = next((column for column in filled if column > file_column), filled[-1])
    return column, [f"{table.name} has no header; its column {column + 1} is taken as the labels."]


def _asked_for(table: Path, header: Row | None, file_column: int, asked: str | int) -> int:
    found = named(header or [], asked)
    if found == [file_column]:
        raise Failed(f"`columns.label` is {asked!r}, but that column of {table} names the images")
    if len(found) != 1:
        has = f"the columns {_listed(header)}" if header else "no header; give a position from 1"
        raise Failed(f"`columns.label` is {asked!r}, but {table} has {has}")
    return found[0]


def _by_heading(header: Row, file_column: int) -> list[int]:
    headings = {n: heading(cell) for n, cell in enumerate(header) if n != file_column}
    found = [n for wanted in LABEL_HEADINGS for n, each in headings.items() if each == wanted]
    # Beside an x, a y is a coordinate.
    if found or "x" in headings.values():
        return found
    return [n for n, each in headings.items() if each == "y"]


def _grouping(rows: list[Row], column: int) -> tuple[int, ...]:
    """The same for a column of indices and one of their names."""
    cells = [cell_of(row, column) for row in rows]
    return tuple(map(cells.index, cells))


def _listed(headings: Row) -> str:
    return ", ".join(map(repr, headings[:8]))
