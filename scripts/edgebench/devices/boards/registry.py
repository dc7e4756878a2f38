"""The kinds of board that a device's `board` can name."""

from edgebench.api.board import Board
from edgebench.api.facts import Facts
from edgebench.api.plugins import Ref, Registry

BOARDS: Registry[Board] = Registry("boards", Board)


def offering(key: str) -> list[str]:
    """The kinds that can set this key of a device's entry."""
    boards = BOARDS.loadable().items()
    return [name for name, each in boards if key in dict(each.driver.load().settings)]


def with_peaks(name: str, facts: Facts) -> Ref[Board] | None:
    """A Jetson shows in its facts, even where its entry does not say that it is one."""
    listing = (each for each in [name, *BOARDS.built_in] if BOARDS[each].has_peaks(facts))
    return next(map(BOARDS.ref, listing), None)
