"""The `compare` stage."""

from pathlib import Path

from edgebench.analysis.regression.pairs import compare_runs
from edgebench.analysis.regression.summaries import read_summary
from edgebench.files import write_json
from edgebench.report.markdown import to_markdown
from edgebench.report.regression import compose, losses


def compare(
    table: Path,
    markdown: Path,
    outcome: Path,
    earlier: str,
    min_change: dict[str, float],
    max_drops: dict[str, float],
) -> None:
    comparison = compare_runs(
        read_summary(Path(earlier)), read_summary(table), min_change, max_drops
    )
    markdown.write_text(to_markdown(list(compose(comparison, min_change))), encoding="utf-8")
    worse = [f"{pair.name}: {loss}" for pair in comparison.pairs for loss in losses(pair)]
    write_json(
        outcome,
        {"failure": comparison.failure, "losses": worse, "reservation": comparison.reservation},
    )
