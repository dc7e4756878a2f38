"""No text overlaps other text or leaves its page."""

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from edgebench.report.content.outline import compose
from edgebench.report.pdf.pages import draw_pages
from edgebench.report.theme import house_style
from report.made_up_rows import PRECISIONS, awkward_study, study

MARGIN = 20
STUDIES = {
    "9 variants": study(),
    "60 variants": study(
        backends=[f"backend-{number}" for number in range(12)],
        precisions=[*PRECISIONS, "int8-c500", "int4"],
    ),
    "awkward names": awkward_study(),
}


@pytest.fixture
def texts_on(monkeypatch):
    """The texts that a figure really draws, with their boxes; it also holds unused ticks."""
    drawn = []

    def record(text, renderer):
        if text.get_visible() and text.get_text():
            drawn.append((text.get_text(), text.get_window_extent(renderer)))

    def draw(figure):
        drawn.clear()
        FigureCanvasAgg(figure).draw()
        return list(drawn)

    monkeypatch.setattr(Text, "draw", record)
    return draw


@pytest.mark.parametrize("name", STUDIES)
def test_text_neither_overlaps_nor_leaves_the_page(name, texts_on):
    with house_style():
        for page in draw_pages(compose(STUDIES[name])):
            texts = texts_on(page)
            assert len(texts) > 2, "the page holds only its footer"
            printable = page.bbox.padded(-MARGIN)
            boxes = [box for _, box in texts]
            for text, box in texts:
                assert all(printable.contains(x, y) for x, y in box.corners()), text
                assert box.count_overlaps(boxes) == 1, text
            for axes in page.axes:
                assert "(" in axes.get_xlabel(), "the axis has no unit"
