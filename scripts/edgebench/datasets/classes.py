"""`classes`, as a list in the config or in any of the files that come with models."""

import csv
import json
import re
from collections import defaultdict
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml

from edgebench.datasets.text import folded, heading, whole_number
from edgebench.errors import Failed
from edgebench.files import open_text

MOST_CLASSES = 1_000_000
SYNSET = re.compile(r"n\d{8}(?!\d)")
BACKGROUND_NAMES = {"background", "bg", "dummy", "unlabeled", "???"}
# Darknet's coco.names and Pascal VOC against COCO itself.
SYNONYMS = {"aeroplane": "airplane", "motorbike": "motorcycle", "sofa": "couch", "tvmonitor": "tv"}

Names = list[str]  # of one class; the report shows the first

NAME_HEADINGS = {"name", "classname", "displayname", "labelname", "label", "class", "description"}
HEADINGS = NAME_HEADINGS | {"index", "idx", "id", "classid", "classindex", "synset", "wnid"}
MOST_TITLES = 5
# Those of Ultralytics' data.yaml, a Hugging Face config.json, COCO annotations, and others.
KEYS = ("names", "id2label", "categories", "classes", "labels")
NUMBERED = re.compile(r"(\d+)(?::\s*|\s+)(.+)")
FIRST_NUMBERS = (["0"], ["0", "1"], ["1", "2"])

Row = list[str]  # a class's names, and perhaps its number


class ClassList:
    def __init__(self, source: str, classes: list[Names], numbers: list[int] | None = None) -> None:
        self.source, self.classes = source, classes
        # Those that a file gives its classes, if they are not 0, 1, 2 and so on.
        self.numbers = None if numbers == list(range(len(classes))) else numbers
        self._by_spelling: dict[tuple[int, str], set[int]] = defaultdict(set)
        for position, names in enumerate(classes):
            for spelling in _spellings(names):
                self._by_spelling[spelling].add(position)

    def __len__(self) -> int:
        return len(self.classes)

    def shown(self) -> list[str]:
        return [names[0] for names in self.classes]

    def at_numbers(self) -> "ClassList":
        """With the gaps filled, so that each class's position is its number."""
        named = dict(zip(self.numbers or range(len(self)), self.classes, strict=True))
        if max(named) >= MOST_CLASSES:
            raise Failed(f"{self.source} numbers a class {max(named):,}, too high for an index")
        classes = [named.get(number, [f"class {number}"]) for number in range(max(named) + 1)]
        return ClassList(self.source, classes)

    def is_background(self, position: int) -> bool:
        return _plain(self.classes[position][0]) in BACKGROUND_NAMES

    def without(self, position: int) -> "ClassList":
        classes = list(self.classes)
        del classes[position]
        return ClassList(self.source, classes)

    def matches(self, names: Names) -> list[int]:
        """The classes that fit best: ImageNet has both a Cardigan and a cardigan."""
        spellings = sorted(_spellings(names))
        for looseness in sorted({looseness for looseness, _ in spellings}):
            found = [self._by_spelling.get(each) for each in spellings if each[0] == looseness]
            if best := min(filter(None, found), key=len, default=None):
                return sorted(best)
        return []

    def find(self, names: Names, where: str) -> int:
        found = self.matches(names)
        if len(found) > 1:
            raise Failed(
                f"{where}: {names[0]!r} names the classes {found[0]} and {found[1]} of "
                f"{self.source}; use an index or a name of its own"
            )
        if not found:
            known = {_plain(name): name for each in self.classes for name in each}
            (nearest,) = get_close_matches(_plain(names[0]), known, n=1, cutoff=0)
            raise Failed(
                f"{where}: {names[0]!r} is not in {self.source}; the nearest is {known[nearest]!r}"
            )
        return found[0]


def _spellings(names: Names) -> Iterable[tuple[int, str]]:
    """Each with how loose it is."""
    for name in names:
        yield from ((0, synset) for synset in SYNSET.findall(name))
        # ImageNet's classes are lists, such as "tench, Tinca tinca", that most cut short.
        first, *others = name.split(",")
        yield from enumerate((name, first, _plain(name), _plain(first)), start=1)
        yield from ((5, _plain(each)) for each in (first, *others))


def _plain(name: str) -> str:
    plain = re.sub(r"[\s_]|(?<=\w)-", "", folded(name))
    return SYNONYMS.get(plain, plain)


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
