"""Reads back what a figure or a PDF shows."""

import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pypdfium2
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from edgebench.report.figures import MARGIN, draw_chart, house_style, page_of
from edgebench.report.typesetting import save_pdf


def figure_of(chart):
    with house_style():
        return draw_chart(chart)


def texts_of(chart):
    return legible_texts(figure_of(chart))


def legible_texts(figure):
    """Those that a figure really draws, checked to be clear of each other and of its margin."""
    drawn = []

    def record(text, renderer):
        if text.get_visible() and text.get_text():
            drawn.append((text.get_text(), text.get_window_extent(renderer)))

    with house_style(), mock.patch.object(Text, "draw", record):
        FigureCanvasAgg(figure).draw()
    printable, boxes = page_of(figure).padded(-MARGIN / 2), [box for _, box in drawn]
    for text, box in drawn:
        assert all(printable.contains(x, y) for x, y in box.corners()), text
        assert box.count_overlaps(boxes) == 1, text
    return [text for text, _ in drawn]


def pages_of(document):
    with tempfile.TemporaryDirectory() as folder:
        save_pdf(document, Path(folder, "a.pdf"), "A title")
        return legible_pages(Path(folder, "a.pdf"))


def legible_pages(pdf, margin=15):
    """Each page's text, checked to have no character hidden, on another, or in the margin."""
    pages = []
    for page in pypdfium2.PdfDocument(pdf.read_bytes()):
        text = page.get_textpage()
        characters = [text.get_text_range(n, 1) for n in range(text.count_chars())]
        inked = [n for n, character in enumerate(characters) if character.strip()]
        boxes = np.array([text.get_charbox(n) for n in inked])
        low, high = boxes[:, :2], boxes[:, 2:]
        outside = ((low < margin) | (high > np.array(page.get_size()) - margin)).any(axis=1)
        # Kerning tucks a letter under the one before it.
        covered = [
            ((low[2 + n :] < middle) & (middle < high[2 + n :])).all(axis=1).any()
            for n, middle in enumerate((low + high) / 2)
        ]
        pixels = page.render(scale=3, grayscale=True).to_numpy()[::-1]
        areas = np.hstack([3 * low - 1, 3 * high + 2]).astype(int)
        hidden = [not np.ptp(pixels[y0:y1, x0:x1]) for x0, y0, x1, y1 in areas[~outside]]
        for n in [*np.array(inked)[outside | covered], *np.array(inked)[~outside][hidden]]:
            raise AssertionError(f"illegible from: {''.join(characters[n : n + 40])}")
        pages.append(" ".join("".join(characters).split()))
    return pages
