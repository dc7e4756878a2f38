"""A lane for each variant, which says where and in what precision each point ran."""

from itertools import groupby

from edgebench.analysis.quantities import share
from edgebench.analysis.rows import Row
from edgebench.report.canvas import Canvas
from edgebench.report.font import Font
from edgebench.report.sweeps.points import tone_of
from edgebench.report.theme import MUTED, WASH

LANE = 9
# A text's colour and its background. What went wrong must show in a cell too narrow for words.
COLOURS = {"good": (MUTED, WASH), "caution": ("#5c3d00", "#fbd77a"), "bad": ("white", "#ab2f26")}


def draw_lane(rows: list[Row], width: float, canvas: Canvas) -> None:
    """Neighbours that ran alike share a cell."""
    step, left = width / len(rows), 0.0
    for (texts, ink, background), alike in groupby(rows, cell_of):
        span, font = step * len(list(alike)), Font(5.5, ink)
        canvas.box(left + 0.4, 0.5, span - 0.8, LANE - 1, background)
        fitting = next((text for text in texts if font.width(text) < span - 2), texts[-1])
        canvas.text(left + span / 2, LANE / 2, fitting, font, "center")
        left += span


def cell_of(row: Row) -> tuple[list[str], str, str]:
    """Its wordings, the longest first, and its colours."""
    if row["status"] != "ok":
        return [f"× {row['status']}", "×"], COLOURS["bad"][1], "white"
    tone, unit, precision = tone_of(row), row["placement"] or "?", row["ran_in"] or "?"
    texts = [f"{unit} {precision}", precision if tone == "caution" else unit, ""]
    if 0 < (row["offload_share"] or 0) < 1:
        texts.insert(0, f"{texts[0]}, {share(row['offload_share'])} offloaded")
    return texts, *COLOURS[tone]
