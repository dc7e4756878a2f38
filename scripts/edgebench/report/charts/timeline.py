"""The device while it ran: a column for each variant, and a track for each sensor."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from edgebench.analysis.quantities import significant
from edgebench.analysis.recommendation import Answer
from edgebench.analysis.rows import Row, is_throttled
from edgebench.report.canvas import Canvas
from edgebench.report.charts.scales import plain_number
from edgebench.report.font import Font
from edgebench.report.theme import MUTED, TEXT_WIDTH, TONES, WASH, Symbols, darker
from edgebench.report.tracks import Track, known_tracks, seconds_of

MOST_COLUMNS = 10
LEFT, COLUMN_GAP = 26, 4
LINE = 8.5
MOST_NAME_LINES = 2
SYMBOL_WIDTH = 8
TRACK_TITLE_HEIGHT = 14
TRACK_HEIGHT, TALL_TRACK_HEIGHT = 31, 46
FEW_TRACKS = 4
TIME_AXIS_HEIGHT = 24
TICK_SPACING = 22
DOT, TRIANGLE = 2, 3.5
NAME, WINNER_NAME, QUIET = Font(6.5), Font(6.5, TONES["good"][0]), Font(6.3, MUTED)
TITLE, WARNING = Font(7, bold=True), Font(6.3, TONES["caution"][0], bold=True)


@dataclass(frozen=True)
class Timeline:
    rows: list[Row]
    among: list[Row]
    """They set the scales, so that the parts of a split chart can be compared."""
    answer: Answer
    symbols: Symbols

    @property
    def height(self) -> float:
        return self._top(len(self._tracks)) + TIME_AXIS_HEIGHT

    def draw(self, canvas: Canvas) -> None:
        for place, row in enumerate(self.rows):
            column = canvas.moved(LEFT + place * self._pitch, 0)
            self._draw_header(row, column)
            self._draw_times(row, column.moved(0, self._top(len(self._tracks))))
        for place, track in enumerate(self._tracks):
            self._draw_track(track, canvas.moved(0, self._top(place)))
        label = "Time since the variant's timing began (s)"
        canvas.text((LEFT + TEXT_WIDTH) / 2, self.height - 5, label, NAME, "center")

    @cached_property
    def _tracks(self) -> list[Track]:
        return known_tracks(self.among)

    @property
    def _track_height(self) -> float:
        return TRACK_HEIGHT if len(self._tracks) > FEW_TRACKS else TALL_TRACK_HEIGHT

    @property
    def _pitch(self) -> float:
        return (TEXT_WIDTH - LEFT + COLUMN_GAP) / len(self.rows)

    @property
    def _width(self) -> float:
        return self._pitch - COLUMN_GAP

    @cached_property
    def _name_lines(self) -> int:
        return max(len(self._backend_lines(row)) for row in self.rows)

    def _top(self, track: int) -> float:
        header_lines = self._name_lines + 2 + any(map(is_throttled, self.rows))
        return header_lines * LINE + track * (TRACK_TITLE_HEIGHT + self._track_height)

    def _backend_lines(self, row: Row) -> list[str]:
        first, *rest = NAME.wrap(row["backend"], self._width)
        tail = row["backend"].removeprefix(first)
        return [first, NAME.shorten(tail, self._width)] if rest else [first]

    def _draw_header(self, row: Row, canvas: Canvas) -> None:
        font = WINNER_NAME if row is self.answer.winner else NAME
        for place, text in enumerate(reversed(self._backend_lines(row)), start=1):
            canvas.text(0, (self._name_lines - place + 0.5) * LINE, text, font)
        canvas = canvas.moved(0, (self._name_lines + 0.5) * LINE)
        canvas.symbol(3, 0, self.symbols.of(row), area=14)
        precision = font.shorten(row["precision"], self._width - SYMBOL_WIDTH)
        canvas.text(SYMBOL_WIDTH, 0, precision, font)
        canvas.text(0, LINE, f"{significant(row['latency_ms'])} ms", QUIET)
        canvas.text(0, 2 * LINE, "throttled" if is_throttled(row) else "", WARNING)

    def _draw_times(self, row: Row, canvas: Canvas) -> None:
        span = _span(row)
        locator = MaxNLocator(min(8, int(self._width / TICK_SPACING) + 1), steps=[1, 2, 5, 10])
        for tick in locator.tick_values(0, span):
            x, text = self._width * tick / span, plain_number(tick)
            if 0 <= x <= self._width:
                canvas.line((x, 0), (x, 2), MUTED, weight=0.4)
                # Kept within the column, clear of the next one's zero.
                left = np.clip(x - QUIET.width(text) / 2, 0, self._width - QUIET.width(text))
                canvas.text(left, 7, text, QUIET)

    def _draw_track(self, track: Track, canvas: Canvas) -> None:
        canvas.text(LEFT, 8.5, track.title, TITLE)
        canvas.text(LEFT + TITLE.width(track.title) + 4, 8.5, track.unit, QUIET)
        # One plot holds every column: a plot for each would take ten times as long to draw.
        axes = canvas.axes(LEFT, TRACK_TITLE_HEIGHT, TEXT_WIDTH - LEFT, self._track_height)
        ticks = track.ticks(self.among)
        axes.set(xlim=(0, TEXT_WIDTH - LEFT), ylim=(ticks[0], ticks[-1]))
        axes.set_axis_off()
        axes.hlines(ticks[1:-1], 0, TEXT_WIDTH - LEFT, color="white", lw=0.8, zorder=1.5)
        for tick in ticks:
            _, y = canvas.locate(axes, 0, tick)
            canvas.text(LEFT - 3, y, plain_number(tick), QUIET, "right")
        for place, row in enumerate(self.rows):
            left = place * self._pitch
            background = TONES["caution"][1] if is_throttled(row) else WASH
            axes.axvspan(left, left + self._width, color=background, lw=0)
            across = left + self._width * seconds_of(row) / _span(row)
            _draw_readings(axes, across, track.values(row), darker(self.symbols.of(row).colour))


def _span(row: Row) -> float:
    """The times are the middles of equal steps, so the first is half a step."""
    seconds = seconds_of(row)
    return float(seconds[0] + seconds[-1]) or 1


def _draw_readings(axes: Axes, across: np.ndarray, values: np.ndarray, colour: str) -> None:
    """A gap breaks the line, and a stretch too short to see becomes dots."""
    top = axes.get_ylim()[1]
    brief = np.zeros(len(values), bool)
    for stretch in np.ma.clump_unmasked(np.ma.masked_invalid(values)):
        brief[stretch] = np.ptp(across[stretch]) < DOT
    axes.plot(across, np.minimum(values, top), color=colour, lw=0.8, clip_on=False)
    for marked, marker, size in ((brief, "o", DOT), (values > top, "^", TRIANGLE)):
        if marked.any():
            points = across[marked], np.minimum(values[marked], top)
            axes.plot(*points, marker, color=colour, ms=size, mew=0, clip_on=False)
