"""The unit of layout: a slice of the text column, which a page break never cuts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from edgebench.report.canvas import Canvas
from edgebench.report.font import Font
from edgebench.report.theme import TEXT_WIDTH


@dataclass(frozen=True)
class Strip:
    height: float
    draw: Callable[[Canvas], None] | None = None
    keep_with_next: bool = False
    starts_page: bool = False
    repeat: tuple["Strip", ...] = ()
    """What to put above this strip when it opens a page, such as its table's header."""


def height_of(strips: Sequence[Strip]) -> float:
    return sum(strip.height for strip in strips)


def draw_stack(strips: Sequence[Strip], canvas: Canvas) -> None:
    for strip in strips:
        if strip.draw:
            strip.draw(canvas)
        canvas = canvas.moved(0, strip.height)


def space(height: float) -> Strip:
    return Strip(height)


def rule(colour: str) -> Strip:
    return Strip(0, lambda canvas: canvas.line((0, 0), (TEXT_WIDTH, 0), colour))


def lines(text: str, font: Font, indent: float = 0) -> list[Strip]:
    def line(words: str) -> Strip:
        middle = font.line_height / 2
        return Strip(font.line_height, lambda canvas: canvas.text(indent, middle, words, font))

    return [line(words) for words in font.wrap(text, TEXT_WIDTH - 2 * indent)]


def kept_with_next(strips: list[Strip]) -> list[Strip]:
    return [replace(strip, keep_with_next=True) for strip in strips]


def kept_together(strips: list[Strip]) -> list[Strip]:
    return kept_with_next(strips[:-1]) + strips[-1:]


def shaded(strips: list[Strip], colour: str, width: float = TEXT_WIDTH) -> list[Strip]:
    """Fill the strips from their left edge. Text is drawn above every fill."""

    def shade(strip: Strip) -> Strip:
        def draw(canvas: Canvas) -> None:
            canvas.box(0, 0, width, strip.height, colour)
            if strip.draw:
                strip.draw(canvas)

        return replace(strip, draw=draw)

    return [shade(strip) for strip in strips]
