"""A list of classes, each with all the names that it goes by."""

import re
from collections import defaultdict
from collections.abc import Iterable
from difflib import get_close_matches

from edgebench.data.text import folded
from edgebench.errors import Failed

MOST_CLASSES = 1_000_000
SYNSET = re.compile(r"n\d{8}(?!\d)")
BACKGROUND_NAMES = {"background", "bg", "dummy", "unlabeled", "???"}
# Darknet's coco.names and Pascal VOC against COCO itself.
SYNONYMS = {"aeroplane": "airplane", "motorbike": "motorcycle", "sofa": "couch", "tvmonitor": "tv"}

Names = list[str]  # of one class; the report shows the first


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
