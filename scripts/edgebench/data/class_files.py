"""`classes`, as a list in the config or in any of the files that come with models."""

import csv
import json
import re
from pathlib import Path
from typing import Any

import yaml

from edgebench.data.classes import SYNSET, ClassList
from edgebench.data.text import heading, open_text, whole_number
from edgebench.errors import Failed

NAME_HEADINGS = {"name", "classname", "displayname", "labelname", "label", "class", "description"}
HEADINGS = NAME_HEADINGS | {"index", "idx", "id", "classid", "classindex", "synset", "wnid"}
MOST_TITLES = 5
# Those of Ultralytics' data.yaml, a Hugging Face config.json, COCO annotations, and others.
KEYS = ("names", "id2label", "categories", "classes", "labels")
NUMBERED = re.compile(r"(\d+)(?::\s*|\s+)(.+)")
FIRST_NUMBERS = (["0"], ["0", "1"], ["1", "2"])

Row = list[str]  # a class's names, and perhaps its number


def read_classes(given: list[str] | str | None, whose: str) -> ClassList | None:
    if given is None:
        return None
    if isinstance(given, list):
        return ClassList(f"the {whose}'s `classes`", [[name] for name in given])
    file = Path(given)
    with open_text(file) as opened:
        text = opened.read()
    is_structured = file.suffix.lower() in (".yaml", ".yml", ".json") or text.startswith(("{", "["))
    rows = _structured(file, text) if is_structured else _tabular(file, text)
    if not rows:
        raise Failed(f"{file} lists no classes")
    numbers = None
    if (column := _number_column(rows)) is not None:
        by_number = {whole_number(row.pop(column)) or 0: row for row in rows}
        numbers = sorted(by_number)
        rows = [by_number[number] for number in numbers]
    for position in (position for position, row in enumerate(rows) if not any(row)):
        raise Failed(f"{file} gives no name for class {position}")
    return ClassList(given, [sorted(filter(None, row), key=_is_synset) for row in rows], numbers)


def _structured(file: Path, text: str) -> list[Row]:
    content = _parsed(file, text)
    if isinstance(content, dict):
        nested = (content[key] for key in KEYS if isinstance(content.get(key), list | dict))
        content = next(nested, content)
    if isinstance(content, list):
        return [_cells(each) for each in content]
    if isinstance(content, dict):
        rows = [[key, *_cells(value)] for key, value in content.items()]
        if _is_keyed(rows):
            return rows
    raise Failed(f"{file} has no list of class names, and no mapping between indices and names")


def _parsed(file: Path, text: str) -> Any:
    is_json = file.suffix.lower() == ".json"
    try:
        # BaseLoader keeps all as text, so a class may be named no or on.
        return json.loads(text) if is_json else yaml.load(text, yaml.BaseLoader)
    except (ValueError, yaml.YAMLError) as error:
        cause = " ".join(str(error).split())
        raise Failed(f"{file} is not valid {'JSON' if is_json else 'YAML'}: {cause}") from None


def _cells(value: Any) -> Row:
    if isinstance(value, dict):
        value = [value[key] for key in ("id", "index", "name", "synset") if key in value]
    return [str(each).strip() for each in (value if isinstance(value, list) else [value])]


def _tabular(file: Path, text: str) -> list[Row]:
    stripped = map(str.strip, text.split("\n"))
    lines = [line for line in stripped if line and not line.startswith("# ")]
    is_declared = file.suffix.lower() in (".csv", ".tsv")
    for delimiter in "\t;,":
        if (rows := _table(file, lines, delimiter, is_declared)) is not None:
            return rows
    if is_declared:
        lines = [line.strip('"') for line in lines]
    if lines and is_declared and heading(lines[0]) in NAME_HEADINGS:
        del lines[0]
    numbered = [match for line in lines if (match := NUMBERED.fullmatch(line))]
    # Names can start with numbers too, such as "20 km/h", but seldom with the very first ones.
    if len(numbered) == len(lines) and [match[1] for match in numbered[:2]] in FIRST_NUMBERS:
        return [[match[1], *_with_synset(match[2])] for match in numbered]
    return [_with_synset(line) for line in lines]


def _table(file: Path, lines: list[str], delimiter: str, is_declared: bool) -> list[Row] | None:
    """None unless it is clearly one: a name can have commas of its own."""
    try:
        parsed = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise Failed(f"{file} is not a list of classes: {error}") from None
    rows = [[cell.strip() for cell in row] for row in parsed if any(row)]
    for number, row in enumerate(rows[:MOST_TITLES]):
        headings = list(map(heading, row))
        if len(HEADINGS.intersection(headings)) >= 2:
            names_first = sorted(range(len(row)), key=lambda n: headings[n] not in NAME_HEADINGS)
            return [[each[n] for n in names_first if n < len(each)] for each in rows[number + 1 :]]
    if min(map(len, rows), default=0) < 2:
        return None
    if _is_keyed(rows):
        return rows
    if len(rows) > 2 and _is_keyed(rows[1:]):
        return rows[1:]  # under a header in other words
    return rows if is_declared else None


def _with_synset(line: str) -> Row:
    return line.split(maxsplit=1) if SYNSET.match(line) else [line]


def _is_synset(name: str) -> bool:
    return bool(SYNSET.fullmatch(name))


def _is_keyed(rows: list[Row]) -> bool:
    return _number_column(rows) is not None or all(_is_synset(row[0]) for row in rows)


def _number_column(rows: list[Row]) -> int | None:
    """One of numbers that all differ, with names beside it. Of several, the one with the least."""
    width = min(map(len, rows), default=0)
    totals = {}
    for column in range(width if width > 1 else 0):
        numbers = {whole_number(row[column]) for row in rows}
        if None not in numbers and len(numbers) == len(rows):
            totals[column] = sum(filter(None, numbers))
    return min(totals, key=totals.__getitem__, default=None)
