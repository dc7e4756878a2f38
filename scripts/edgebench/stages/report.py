"""The report's entry point."""

from pathlib import Path

from edgebench.analysis.rows import read_rows
from edgebench.report.charts.files import save_charts
from edgebench.report.content.outline import compose
from edgebench.report.markdown import to_markdown
from edgebench.report.pdf.pages import save_pdf
from edgebench.report.terminal import to_terminal
from edgebench.report.theme import house_style


def render(summary: Path, pdf: Path, markdown: Path, figures: Path, terminal: Path) -> None:
    """Write every form of the report from the rows in `summary`, a JSON file."""
    rows, imports = read_rows(summary), read_rows(summary, "imports")
    document = compose(rows, imports)
    with house_style():
        save_pdf(document, pdf)
        save_charts(document, figures)
    markdown.write_text(to_markdown(document), encoding="utf-8")
    terminal.write_text(to_terminal(rows, imports), encoding="utf-8")
