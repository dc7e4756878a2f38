"""`classes`, as a list in the config or in any of the files that come with models."""

import csv
import json
import re
from pathlib import Path
from typing import Any

import yaml

from edgebench.data.classes import SYNSET, ClassList, Names
from edgebench.data.text import folded, open_text, whole_number
from edgebench.errors import Failed

NAME_HEADINGS = {"name", "classname", "displayname", "labelname", "label", "class", "description"}
HEADINGS = NAME_HEADINGS | {"", "index", "idx", "id", "classid", "classindex", "synset", "wnid"}
KEYS = ("names", "id2label", "categories", "classes", "labels")
NUMBERED = re.compile(r"(\d+)(?::\s*|\s+)(.+)")

Row = list[str]


def read_classes(given: list[str] | str | None, whose: str) -> ClassList | None:
    if given is None:
        return None
    if isinstance(given, list):
        return ClassList(f"the {whose}'s `classes`", [[name] for name in given])
    file = Path(given)
    with open_text(file) as opened:
        text = opened.read()
    is_structured = file.suffix.lower() in (".json", ".yaml", ".yml")
    rows = _structured(file, text) if is_structured else _tabular(file, text)
    if not rows:
        raise Failed(f"{file} lists no classes")
    return ClassList(given, _in_order(file, rows))


def _structured(file: Path, text: str) -> list[Row]:
    content = _parsed(file, text)
    if isinstance(content, dict):
        nested = (content[key] for key in KEYS if isinstance(content.get(key), list | dict))
        content = next(nested, content)
    if isinstance(content, list):
        return [_cells(each) for each in content]
    if isinstance(content, dict):
        rows = [[str(key), *_cells(value)] for key, value in content.items()]
        if _index_column(rows) is not None or all(SYNSET.fullmatch(row[0]) for row in rows):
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
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1)]
    filled = [(number, line) for number, line in lines if line and not line.startswith("# ")]
    texts = [line for _, line in filled]
    for delimiter in "\t;,":
        if rows := _table(texts, delimiter, file.suffix.lower() in (".csv", ".tsv")):
            return rows
    numbered = [match for line in texts if (match := NUMBERED.fullmatch(line))]
    if len(numbered) == len(texts) and {"0", "1"} & {match[1] for match in numbered}:
        return [[match[1], *_with_synset(match[2])] for match in numbered]
    return [_with_synset(line) for line in texts]


def _table(lines: list[str], delimiter: str, is_declared: bool) -> list[Row] | None:
    """None unless it is clearly one: a name can have commas of its own."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = [[cell.strip() for cell in row] for row in reader if any(row)]
    for number, row in enumerate(rows[:5]):  # past any titles
        headings = [re.sub(r"[\W_]", "", folded(cell)) for cell in row]
        if len(row) > 1 and sum(each in HEADINGS - {""} for each in headings) >= 2:
            columns = sorted(range(len(row)), key=lambda n: headings[n] not in NAME_HEADINGS)
            return [
                [each[n] if n < len(each) else "" for n in columns] for each in rows[number + 1 :]
            ]
    if not rows or min(map(len, rows)) < 2:
        return None
    if _index_column(rows[1:]) is not None and _index_column(rows) is None:
        return rows[1:]  # under a header in other words
    is_keyed = _index_column(rows) is not None or all(SYNSET.fullmatch(row[0]) for row in rows)
    return rows if is_declared or is_keyed else None


def _with_synset(line: str) -> Row:
    return line.split(maxsplit=1) if SYNSET.match(line) else [line]


def _index_column(rows: list[Row]) -> int | None:
    """One of numbers that all differ, with names beside it."""
    width = min(map(len, rows), default=0)
    for column in range(width if width > 1 else 0):
        numbers = {whole_number(row[column]) for row in rows}
        if None not in numbers and len(numbers) == len(rows):
            return column
    return None


def _in_order(file: Path, rows: list[Row]) -> list[Names]:
    if (column := _index_column(rows)) is not None:
        by_index = {whole_number(row.pop(column)) or 0: row for row in rows}
        rows = [by_index[index] for index in sorted(by_index)]
    classes = [
        sorted(filter(None, row), key=lambda name: bool(SYNSET.fullmatch(name))) for row in rows
    ]
    for position in (position for position, names in enumerate(classes) if not names):
        raise Failed(f"{file} gives no name for class {position}")
    return classes
