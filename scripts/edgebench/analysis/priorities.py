"""What a report puts first, and shows where it has no room for all."""

import math

from edgebench.analysis.recommendation import Recommendation, fastest_first
from edgebench.analysis.rows import distinct, finding_codes, is_throttled
from edgebench.analysis.scales import merit
from edgebench.api.row import Row

# These say that a result is wrong, not merely slow or uncertain.
GRAVE_FINDINGS = (
    *("output_mismatch", "suspect_reference", "random_weights"),
    *("quality_drop", "class_lost"),
)


def rows_by_finding(rows: list[Row]) -> dict[str, list[Row]]:
    codes = distinct(code for row in rows for code in finding_codes(row))
    affected = {code: [row for row in rows if code in finding_codes(row)] for code in codes}
    # What nearly every row has says least about any of them, and must not crowd out the rest.
    # Throttling is the exception, since it may change the ranking.
    codes.sort(
        key=lambda code: (code not in GRAVE_FINDINGS, code != "throttled", len(affected[code]))
    )
    return {code: affected[code] for code in codes}


def featured(recommendation: Recommendation, unlike: list[Row]) -> list[Row]:
    """The variants unlike the reference: the recommended one, the worst, and then the fastest."""
    last = worst(unlike)
    return sorted(
        fastest_first(unlike), key=lambda r: (r is not recommendation.winner, r is not last)
    )


def worst(rows: list[Row]) -> Row | None:
    def standing(row: Row) -> tuple[float, float]:
        return -math.inf if row["quality"] is None else merit(row), row["agreement"] or 0

    return min(fastest_first(rows), key=standing, default=None)


def leading(winner: Row | None, rows: list[Row], throttled_first: bool = False) -> list[Row]:
    """The recommended one, and then the fastest."""
    return sorted(
        fastest_first(rows),
        key=lambda row: (row is not winner, not (throttled_first and is_throttled(row))),
    )
