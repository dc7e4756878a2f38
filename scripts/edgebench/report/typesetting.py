"""Sets pages with Typst. The templates read their text from JSON, so none of it is markup."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import typst

from edgebench.report import theme
from edgebench.report.document import Chart, Document, one_line
from edgebench.report.figures import FAMILIES, FONT_FILES, MARGIN, PNG_DPI, save_charts

TEMPLATES = Path(__file__).with_name("templates")
STYLE = {
    "families": FAMILIES,
    "width": theme.TEXT_WIDTH,
    "figure-margin": MARGIN,
    "colours": {"ink": theme.INK, "muted": theme.MUTED, "rule": theme.RULE, "wash": theme.WASH},
    "tones": theme.TONES,
}


def save_pdf(document: Document, pdf: Path, title: str, figures: Path | None = None) -> None:
    """`figures` is where the charts have been saved, if they have."""
    with workspace() as folder:
        if figures is None:
            save_charts(document, folder, ("svg",))
        else:
            for file in figures.glob("*.svg"):
                shutil.copy(file, folder)
        pdf.write_bytes(typeset("report", {"title": title, "blocks": document}, folder, "pdf"))


@contextmanager
def workspace() -> Iterator[Path]:
    """A folder for a page's figures. Typst reads nothing outside it."""
    with tempfile.TemporaryDirectory() as name:
        for template in TEMPLATES.iterdir():
            shutil.copy(template, name)
        for font in FONT_FILES:
            Path(name, font.name).symlink_to(font)
        yield Path(name)


def typeset(template: str, content: dict[str, Any], folder: Path, kind: Any) -> bytes:
    """With our fonts alone, so that every machine makes the same pages."""
    fonts = typst.Fonts(False, include_embedded_fonts=False, font_paths=[folder])
    inputs = {"style": json.dumps(STYLE), "content": json.dumps(_as_json(content))}
    compiler = typst.Compiler(folder / f"{template}.typ", font_paths=fonts, sys_inputs=inputs)
    # Tags for screen readers would double the file's size.
    result = compiler.compile(format=kind, ppi=PNG_DPI, pdf_tags=False)
    assert isinstance(result, bytes), "an image has one page"
    return result


def _as_json(value: Any) -> Any:
    if isinstance(value, str):
        return one_line(value)
    if isinstance(value, list | tuple):
        return [_as_json(each) for each in value]
    if isinstance(value, dict):
        return {key: _as_json(each) for key, each in value.items()}
    if isinstance(value, theme.Symbol):
        corners = theme.outline(value.marker) * value.size()
        return {"colour": value.colour, "corners": corners.round(2).tolist()}
    if isinstance(value, Chart):
        return {"kind": "Chart", "name": value.name, "title": one_line(value.title)}
    if is_dataclass(value):
        own = {field.name: getattr(value, field.name) for field in fields(value)}
        return {"kind": type(value).__name__, **_as_json(own)}
    return value
