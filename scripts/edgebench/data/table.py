"""A table of images and their labels. Its layout is the one under which it names the images."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from edgebench.data.finder import ImageFinder
from edgebench.data.labels import Labels
from edgebench.data.listing import IMAGE_SUFFIXES, is_image, is_unreadable_image
from edgebench.data.text import heading, open_text
from edgebench.errors import Failed

SAMPLED_LINES = 100
MOST_COLUMNS = 50  # of those that are tried for file names
DELIMITERS = "\t;,| "
# The earlier wins.
LABEL_HEADINGS = (
    *("label", "labels", "class", "target", "category", "groundtruth", "gt", "truth", "y"),
    *("labelid", "labelindex", "classid", "classindex", "classidx", "categoryid"),
    *("synset", "wnid", "labelname", "classname", "categoryname"),
)
NAME_THEN_REST = re.compile(rf"(.+?(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))}))\s+(.*)", re.I)

Row = list[str]


def from_table(table: Path, finder: ImageFinder) -> tuple[Labels, dict[str, int], list[str]]:
    """The labels, that of each image that the table names, and notes."""
    with open_text(table) as text:
        sample = list(islice(filter(str.strip, text), SAMPLED_LINES))
    delimiter, file_column = _layout(table, sample, finder)
    rows = [row for _, row in _rows(table, sample, delimiter)]
    start = _first_entry(rows, file_column, finder)
    header = next((row for row in reversed(rows[:start]) if sum(map(bool, row)) > 1), None)
    label_column, notes = _label_column(table, header, rows[start:], file_column)

    labels, of_image = Labels("table", str(table)), dict[str, int]()
    with open_text(table) as text:
        for line, row in islice(_rows(table, text, delimiter), start, None):
            where = f"{table}, line {line}"
            name, label = _cell(row, file_column), _cell(row, label_column)
            if row == header or (row[0].startswith("#") and not finder.matches(name)):
                continue
            if (image := finder.find(name, where)) is None:
                raise Failed(f"{where}: no images under {finder.root} are named {name!r}")
            if not label:
                raise Failed(f"{where}: {name!r} has no label")
            if header and any(row[len(header) :]):
                raise Failed(
                    f"{where} has more cells than the header; an image has one label, in quotes "
                    f"if it holds a {delimiter!r}"
                )
            position = labels.position(label, where)
            if (earlier := of_image.setdefault(image, position)) != position:
                raise Failed(f"{where}: {name!r} already has the label {labels.texts[earlier]}")
    return labels, of_image, notes


def _rows(table: Path, lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, Row]]:
    """Those that are not blank, each with the line on which it starts."""
    if delimiter == " ":
        yield from ((n, row) for n, row in enumerate(map(_spaced, lines), 1) if any(row))
        return
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
    try:
        for cells in reader:
            if any(row := [cell.strip() for cell in cells]):
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise Failed(f"{table}, line {line}: this is not a row of a table: {error}") from None


def _spaced(line: str) -> Row:
    """File names and class names may have spaces of their own; an index or a synset has none."""
    if '"' in line or not (match := NAME_THEN_REST.fullmatch(line.strip())):
        return [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', line)]
    name, rest = match.groups()
    return [name, *rest.split()] if re.match(r"n?\d+\s", rest) else [name, rest]


def _cell(row: Row, column: int) -> str:
    return row[column] if column < len(row) else ""


def _is_file_name(cell: str) -> bool:
    return is_image(cell) or is_unreadable_image(cell)


def _layout(table: Path, sample: list[str], finder: ImageFinder) -> tuple[str, int]:
    """The delimiter, and the column that names the images."""
    if not sample:
        raise Failed(f"{table} has no rows")
    if sample[0].lstrip().startswith(("{", "[{")):
        raise Failed(f"{table} is JSON; for COCO annotations, set `task: detection`")
    fits = {}
    for delimiter in DELIMITERS:
        rows = [row for _, row in _rows(table, sample, delimiter) if len(row) > 1]
        for column in range(min(MOST_COLUMNS, max(map(len, rows), default=0))):
            names = {_cell(row, column) for row in rows}
            found = sum(bool(finder.matches(name)) for name in names)
            # An index can pass for a name without its suffix, so a whole name counts more.
            fits[delimiter, column] = found + sum(map(_is_file_name, names))
    if not any(fits.values()):
        raise Failed(
            f"{table} has no rows that give an image under {finder.root} and its label; it "
            f"starts with {sample[0].strip()[:80]!r}"
        )
    return max(fits, key=fits.__getitem__)


def _first_entry(rows: list[Row], file_column: int, finder: ImageFinder) -> int:
    """Titles and a header come before it. An entry whose image is missing must not pass for one."""
    names = [_cell(row, file_column) for row in rows]
    start = next(n for n, name in enumerate(names) if _is_file_name(name) or finder.matches(name))
    if _is_file_name(names[start]):
        return start
    labels = {cell for row in rows[start:] for cell in row if cell}

    def is_entry(row: Row) -> bool:
        others = [cell for column, cell in enumerate(row) if column != file_column and cell]
        return bool(others) and all(cell.isdecimal() or cell in labels for cell in others)

    while start and is_entry(rows[start - 1]):
        start -= 1
    return start


def _label_column(
    table: Path, header: Row | None, rows: list[Row], file_column: int
) -> tuple[int, list[str]]:
    filled = sorted({n for row in rows for n, cell in enumerate(row) if cell} - {file_column})
    if header:
        columns = {heading(cell): n for n, cell in enumerate(header) if n != file_column}
        if named := [columns[each] for each in LABEL_HEADINGS if each in columns]:
            note = f"The labels are the column {header[named[0]]!r} of {table.name}."
            return named[0], [note] if named[1:] else []
        filled = [column for column in filled if _cell(header, column)] or filled
    if len(filled) <= 1:
        return (filled or [file_column + 1])[0], []
    if header:
        choices = ", ".join(repr(_cell(header, column)) for column in filled[:8])
        raise Failed(f"{table} has the columns {choices}; name the one with the labels `label`")
    column = next((column for column in filled if column > file_column), filled[-1])
    return column, [f"{table.name} has no header; its column {column + 1} is taken as the labels."]
