"""What each class is taken for, as a row has it."""

from collections import Counter

from edgebench.api.row import Row
from edgebench.report.task_figures import Side

Confusion = Counter[tuple[int, int]]
"""How many samples have each pair of a label and an answer."""


def confusion(row: Row, side: Side) -> Confusion:
    cells = row["detail"]["figures"].get(side, [])
    return Counter({(label, answer): n for label, answer, n in cells})


def samples_by_label(cells: Confusion) -> Counter[int]:
    totals: Counter[int] = Counter()
    for (label, _), count in cells.items():
        totals[label] += count
    return totals


def most_confused(sides: list[Confusion], most: int) -> list[tuple[int, int]]:
    """The commonest mistakes of each side in turn, so that a broken side hides no other's."""
    ranks: dict[tuple[int, int], int] = {}
    for cells in sides:
        mistakes = [pair for pair, _ in cells.most_common() if pair[0] != pair[1]]
        for rank, pair in enumerate(mistakes[:most]):
            ranks[pair] = min(rank, ranks.get(pair, rank))
    chosen = sorted(ranks, key=ranks.__getitem__)[:most]
    return sorted(chosen, key=lambda pair: [-cells[pair] for cells in sides])
