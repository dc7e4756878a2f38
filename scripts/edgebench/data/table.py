"""A table of images and their labels. Its layout is the one under which it names the images."""

import csv
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from edgebench.data.finder import ImageFinder
from edgebench.data.labels import Labels
from edgebench.data.listing import IMAGE_SUFFIXES, is_image, is_unreadable_image
from edgebench.data.text import folded, open_text
from edgebench.errors import Failed

SAMPLED_LINES = 100
# Without spaces and punctuation; the earlier wins.
LABEL_HEADINGS = (
    *("label", "labels", "class", "target", "category", "groundtruth", "gt", "truth", "y"),
    *("labelid", "labelindex", "classid", "classindex", "classidx", "categoryid"),
    *("synset", "wnid", "labelname", "classname", "categoryname"),
)
NAME_THEN_REST = re.compile(rf"(.+?(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))}))\s+(.*)", re.I)

Splitter = Callable[[str], list[str]]


def from_table(table: Path, finder: ImageFinder) -> tuple[Labels, dict[str, int], list[str]]:
    """The labels, that of each image that the table names, and notes."""
    sample = [line for _, line in islice(_lines(table), SAMPLED_LINES)]
    split, file_column = _layout(table, sample, finder)
    rows = [split(line) for line in sample]
    start = _first_entry(rows, file_column, finder)
    header = next((row for row in reversed(rows[:start]) if sum(map(bool, row)) > 1), None)
    label_column, notes = _label_column(table, header, rows[start:], file_column)

    labels, of_image = Labels("table", str(table)), dict[str, int]()
    for number, line in islice(_lines(table), start, None):
        row, where = split(line), f"{table}, line {number}"
        name, text = _cell(row, file_column), _cell(row, label_column)
        if not any(row) or row == header or (line[0] == "#" and not finder.matches(name)):
            continue
        if (image := finder.find(name, where)) is None:
            raise Failed(f"{where}: no images under {finder.root} are named {name!r}")
        if not text:
            raise Failed(f"{where}: {name!r} has no label")
        if header and any(row[len(header) :]) and label_column == len(header) - 1:
            raise Failed(f"{where} has more cells than the header; quote a label with commas")
        label = labels.position(text, where)
        if of_image.setdefault(image, label) != label:
            raise Failed(f"{where}: {name!r} already has the label {labels.texts[of_image[image]]}")
    return labels, of_image, notes


def _lines(table: Path) -> Iterator[tuple[int, str]]:
    with open_text(table) as text:
        yield from ((number, line) for number, line in enumerate(text, 1) if line.strip())


def _cell(row: list[str], column: int) -> str:
    return row[column] if column < len(row) else ""


def _delimited(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return [line]
    return [cell.strip() for cell in cells]


def _spaced(line: str) -> list[str]:
    """File names and class names may have spaces of their own; an index or a synset has none."""
    if '"' in line or not (match := NAME_THEN_REST.fullmatch(line.strip())):
        return _delimited(" ".join(line.split()), " ")
    name, rest = match.groups()
    return [name, *rest.split()] if re.match(r"n?\d+\s", rest) else [name, rest]


SPLITTERS: list[Splitter] = [*(partial(_delimited, delimiter=each) for each in "\t;,|"), _spaced]


def _layout(table: Path, sample: list[str], finder: ImageFinder) -> tuple[Splitter, int]:
    """How to split a line, and which cell then names the image."""

    def fit(layout: tuple[Splitter, int]) -> tuple[int, int]:
        split, column = layout
        names = {_cell(row, column) for row in map(split, sample) if len(row) > 1}
        # An index can pass for a name without its suffix, so whole names count first.
        whole = [name for name in names if is_image(name) or is_unreadable_image(name)]
        found = [name for name in names if finder.matches(name)]
        return (len(found) + len(whole), len(whole))

    layouts = [
        (split, column)
        for split in SPLITTERS
        for column in range(min(50, max((len(split(line)) for line in sample), default=0)))
    ]
    if not sample:
        raise Failed(f"{table} has no rows")
    if sample[0].lstrip().startswith(("{", "[{")):
        raise Failed(f"{table} is JSON; for COCO annotations, set `task: detection`")
    best = max(layouts, key=fit)
    if not any(fit(best)):
        raise Failed(
            f"{table} has no rows that give an image under {finder.root} and its label; it "
            f"starts with {sample[0].strip()[:80]!r}"
        )
    return best


def _first_entry(rows: list[list[str]], column: int, finder: ImageFinder) -> int:
    """Titles and a header come before it. An entry whose image is missing is neither."""

    def is_entry(row: list[str]) -> bool:
        name = _cell(row, column)
        if is_image(name) or is_unreadable_image(name) or finder.matches(name):
            return True
        others = [cell for number, cell in enumerate(row) if number != column and cell]
        is_numbered = row == [str(number) for number in range(len(row))]  # pandas' own header
        return bool(name and others) and all(map(str.isdecimal, others)) and not is_numbered

    return next(number for number, row in enumerate(rows) if is_entry(row))


def _label_column(
    table: Path, header: list[str] | None, rows: list[list[str]], file_column: int
) -> tuple[int, list[str]]:
    filled = sorted({n for row in rows for n, cell in enumerate(row) if cell} - {file_column})
    if header:
        headings = [re.sub(r"[\W_]", "", folded(cell)) for cell in header]
        named = [headings.index(each) for each in LABEL_HEADINGS if each in headings]
        if named := [column for column in named if column != file_column]:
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
