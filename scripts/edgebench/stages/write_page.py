"""The `page` stage: summary.html, with the jobs that led to each row."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from edgebench import paths
from edgebench.analysis.rows import read_rows
from edgebench.api.row import Row
from edgebench.engine import environments
from edgebench.engine.records import Record, rerun_command
from edgebench.report.html.page import to_page
from edgebench.report.html.variant import Command
from edgebench.stages.requests import PageRequest

LIBRARY = "plotly/package_data/plotly.min.js"


def run(request: PageRequest) -> None:
    library = (environments.location(request.plotly) / LIBRARY).read_text(encoding="utf-8")
    text = to_page(
        read_rows(request.summary), read_rows(request.summary, "imports"), _commands_of, library
    )
    request.page.write_text(text, encoding="utf-8", errors="replace")


def _commands_of(row: Row) -> list[Command]:
    records = dict.fromkeys(_leading_to(paths.record("evaluate").format_map(row)))
    return list(map(_command, records))


def _leading_to(record: str) -> Iterator[str]:
    for earlier in _upstream(record):
        yield from _leading_to(earlier)
    yield record


@cache
def _upstream(record: str) -> list[str]:
    return Record.read(Path(record)).upstream if Path(record).exists() else []


def _command(record: str) -> Command:
    return " ".join(paths.job_of(record)), rerun_command(record)
