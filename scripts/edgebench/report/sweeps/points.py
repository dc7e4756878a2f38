"""Groups and names the rows of a sweep."""

from typing import Any

from edgebench.analysis.rows import Row
from edgebench.report.document import Tone


def grouped(rows: list[Row], keys: list[str]) -> list[list[Row]]:
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in keys), []).append(row)
    return list(groups.values())


def values_of(rows: list[Row], key: str) -> list[Any]:
    """Numbers in order, then words as the config lists them."""
    values = dict.fromkeys(row[key] for row in rows)
    return sorted(values, key=lambda value: (1, 0) if isinstance(value, str) else (0, value))


def settings_of(row: Row, keys: list[str]) -> str:
    return ", ".join(f"{key}={row[key]}" for key in keys)


def variant_of(row: Row) -> str:
    return f"{row['backend']} {row['precision']}"


def tone_of(row: Row) -> Tone:
    """Whether a measured point ran where, and in the precision that, it was asked to."""
    codes = row["findings"].split(";")
    if "fallback" in codes:
        return "bad"
    return "caution" if "precision_not_applied" in codes else "good"
