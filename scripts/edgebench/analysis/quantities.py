"""Numbers as text. An unknown value is empty, never 0."""

import math
from collections.abc import Callable, Mapping
from typing import Any

Format = Callable[[float | None], str]


def significant(value: float | None) -> str:
    """Three significant digits and no exponent, so 0.0421 and 1,250 can share a column."""
    if value is None:
        return ""
    if value == 0:
        return "0"
    magnitude = math.floor(math.log10(abs(float(f"{value:.3g}"))))
    return f"{value:,.{max(0, 2 - magnitude)}f}".replace("-", "−")


def whole(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}"


def millions(value: float | None) -> str:
    return "" if value is None else significant(value / 1e6)


def ratio(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.2f}" if 0.1 <= value < 10 else significant(value)


def percent(fraction: float | None) -> str:
    return "" if fraction is None else f"{100 * fraction:.1f}"


def points(fraction: float | None, digits: int = 2) -> str:
    """A signed difference of two fractions, in percentage points."""
    if fraction is None:
        return ""
    rounded = round(100 * fraction, digits)
    return f"{rounded:+.{digits}f}".replace("-", "−") if rounded else f"{0:.{digits}f}"


def share(fraction: float) -> str:
    """A fraction for use in a sentence, with no trailing zeros."""
    return f"{float(f'{100 * fraction:.3g}'):g} %"


def interval(low: float | None, high: float | None, show: Format) -> str:
    return "" if low is None or high is None else f"{show(low)} to {show(high)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(*parts: str | None) -> str:
    return ", ".join(part for part in parts if part)


def enumerated(names: list[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


def abridged(names: list[str], most: int) -> str:
    """Such as: a, b and 3 more"""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def milliseconds(value: float) -> str:
    return f"{significant(value)} ms"


def settings_text(settings: Mapping[str, Any] | None) -> str:
    given = (settings or {}).items()
    return "; ".join(f"{key} {_setting(value)}" for key, value in given if value is not None)


def _setting(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_setting, value))}]"
    if isinstance(value, dict):
        return f"({settings_text(value)})"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:g}" if isinstance(value, float) else str(value)
