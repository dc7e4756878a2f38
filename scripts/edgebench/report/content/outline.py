"""The order of the report's sections."""

from edgebench.analysis.quantities import counted
from edgebench.analysis.recommendation import Answer, decide
from edgebench.analysis.rows import Row, gather, group_rows
from edgebench.report.content.accelerators import accelerators
from edgebench.report.content.across_models import across_models
from edgebench.report.content.choices import choices
from edgebench.report.content.figures import figures
from edgebench.report.content.imported import imported
from edgebench.report.content.measurements import comparison, details
from edgebench.report.content.problems import findings, gaps
from edgebench.report.content.provenance import provenance
from edgebench.report.content.recommendation import recommendations
from edgebench.report.content.requirements import requirements
from edgebench.report.document import Document, Heading, Paragraph
from edgebench.report.theme import Symbols


def compose(rows: list[Row], imports: list[Row] | None = None) -> Document:
    if imports and not rows:
        return [Heading("What the logs say", level=1), *imported(imports)]
    answers = [decide(group) for group in group_rows(rows)]
    symbols = Symbols(rows)
    return [
        *verdicts(answers),
        *findings(rows),
        *gaps(rows),
        *comparison(answers, symbols),
        *requirements(answers, symbols),
        *choices(rows),
        *imported(imports or []),
        *figures(answers, symbols),
        *details(answers, symbols),
        *accelerators(answers, symbols),
        *provenance(answers, symbols),
    ]


def verdicts(answers: list[Answer]) -> Document:
    measured = [answer.group for answer in answers if answer.group.measured]
    speed_only = measured and all(group.has_random_weights for group in measured)
    return [
        Heading("Which build is fastest" if speed_only else "Which build to ship", level=1),
        Paragraph(_scope([row for answer in answers for row in answer.group.rows]), quiet=True),
        *recommendations(answers),
        *across_models(answers),
    ]


def _scope(rows: list[Row]) -> str:
    if not rows:
        return "The study has no variants."
    models = counted(len({row["model"] for row in rows}), "model")
    devices = counted(len({row["device"] for row in rows}), "device")
    by_status = gather(rows, lambda row: row["status"])
    tally = ", ".join(f"{len(members)} {status}" for status, members in by_status.items())
    return f"{counted(len(rows), 'variant')} of {models} on {devices}: {tally}."
