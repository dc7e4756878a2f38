"""Stacks strips into numbered pages."""

from collections.abc import Iterator
from pathlib import Path

from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from edgebench.report.canvas import Canvas
from edgebench.report.document import Chart, Document, Paragraph
from edgebench.report.font import Font
from edgebench.report.pdf.blocks import to_strips
from edgebench.report.pdf.strip import Strip, draw_stack, height_of, kept_with_next
from edgebench.report.theme import MUTED, TEXT_WIDTH

PAGE_WIDTH, PAGE_HEIGHT = 595.3, 841.9
LEFT, TOP = (PAGE_WIDTH - TEXT_WIDTH) / 2, 42
TEXT_HEIGHT = 748
FOOTER = Font(7, MUTED)


def save_pdf(document: Document, path: Path) -> None:
    # Without a date, the same rows give the same file.
    with PdfPages(path, metadata={"Title": "edgebench summary", "CreationDate": None}) as pdf:
        for figure in draw_pages(document):
            pdf.savefig(figure)


def draw_pages(document: Document) -> Iterator[Figure]:
    pages = _paginate(list(_strips(document)))
    for number, strips in enumerate(pages, start=1):
        canvas = Canvas.blank(PAGE_WIDTH, PAGE_HEIGHT).moved(LEFT, TOP)
        canvas.text(0, TEXT_HEIGHT + 22, "edgebench", FOOTER)
        canvas.text(TEXT_WIDTH, TEXT_HEIGHT + 22, f"{number} of {len(pages)}", FOOTER, "right")
        draw_stack(strips, canvas)
        yield canvas.figure


def _strips(document: Document) -> Iterator[Strip]:
    for place, block in enumerate(document):
        after = next((b for b in document[place:] if not isinstance(b, Paragraph)), None)
        is_caption = isinstance(block, Paragraph) and isinstance(after, Chart)
        yield from kept_with_next(to_strips(block)) if is_caption else to_strips(block)


def _paginate(strips: list[Strip]) -> list[list[Strip]]:
    pages: list[list[Strip]] = [[]]
    for run in _unbroken_runs(strips):
        used = height_of(pages[-1])
        # A page that only caught the overflow of the one before is filled, not left near empty.
        wants_page = run[0].starts_page and (len(pages) == 1 or used > TEXT_HEIGHT / 2)
        overflows = used + height_of(run) > TEXT_HEIGHT and any(strip.draw for strip in run)
        if wants_page or overflows:
            pages.append(list(run[0].repeat) if height_of(run[0].repeat) < TEXT_HEIGHT / 4 else [])
        pages[-1] += run
    return pages


def _unbroken_runs(strips: list[Strip]) -> Iterator[list[Strip]]:
    """Strips that want to share a page, unless they are too many to fit on one."""
    run: list[Strip] = []
    for strip in strips:
        run.append(strip)
        if not strip.keep_with_next:
            fits = height_of([*run[0].repeat, *run]) <= TEXT_HEIGHT
            yield from [run] if fits else ([single] for single in run)
            run = []
    if run:
        yield run
