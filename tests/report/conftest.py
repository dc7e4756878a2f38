import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text


@pytest.fixture
def legible_texts(monkeypatch):
    """The texts that a figure really draws, checked to be clear of each other and of its margin."""
    drawn = []

    def record(text, renderer):
        if text.get_visible() and text.get_text():
            drawn.append((text.get_text(), text.get_window_extent(renderer)))

    def draw(figure, margin):
        drawn.clear()
        FigureCanvasAgg(figure).draw()
        printable = figure.bbox.padded(-margin)
        boxes = [box for _, box in drawn]
        for text, box in drawn:
            assert all(printable.contains(x, y) for x, y in box.corners()), text
            assert box.count_overlaps(boxes) == 1, text
        return [text for text, _ in drawn]

    monkeypatch.setattr(Text, "draw", record)
    return draw
