"""A quality as text, and which of two is better. Both depend on the row's metric."""

import math
from typing import NamedTuple, cast

from edgebench.analysis.quantities import percent, points
from edgebench.api.row import Columns, Row
from edgebench.api.task import Metric

DIGITS = 4  # of a quality that is no percentage


class Scale(NamedTuple):
    metric: Metric
    typical: float = 0  # such as the reference's quality; it sets how many decimals are shown

    @property
    def factor(self) -> int:
        """From a stored value to a shown one."""
        return 100 if self.metric.is_percent else 1

    @property
    def change_unit(self) -> str:
        return "points" if self.metric.is_percent else self.metric.unit

    @property
    def axis_label(self) -> str:
        label, unit = self.metric.label, self.metric.unit
        direction = "" if self.metric.higher_is_better else ", lower is better"
        return (f"{label} ({unit})" if unit else label) + direction

    def number(self, value: float | None) -> str:
        if value is None or self.metric.is_percent:
            return percent(value)
        return f"{value:z,.{self._decimals(value)}f}".replace("-", "−")

    def change(self, value: float | None) -> str:
        if value is None or self.metric.is_percent:
            return points(value)
        text = self.number(value)
        return f"+{text}" if round(value, self._decimals(value)) > 0 else text

    def with_unit(self, value: float) -> str:
        return f"{self.number(value)} {self.metric.unit}".rstrip()

    def with_label(self, value: float) -> str:
        return f"{self.with_unit(value)} {self.metric.label}"

    def loss(self, value: float) -> str:
        """A difference, in a sentence."""
        return f"{self.number(value)} {self.change_unit}".rstrip()

    def _decimals(self, value: float) -> int:
        return max(0, DIGITS - 1 - math.floor(math.log10(abs(self.typical or value) or 1)))


def metric_of(row: Columns) -> Metric:
    """A row of summary.csv has only the columns, and one of the first release only the name."""
    if task := cast(Row, row).get("detail", {}).get("task"):
        return Metric(**task["metrics"][0])
    name = row["metric"] or "quality"
    if row["higher_is_better"] is None:
        return Metric.fraction(name, name)
    return Metric(name, name, row["metric_unit"] or "", row["higher_is_better"])


def scale_of(row: Columns) -> Scale:
    return Scale(metric_of(row), (row["quality"] or 0) - (row["quality_delta"] or 0))


def merit(row: Columns) -> float:
    """Its quality, with a sign that makes more better."""
    return metric_of(row).sign * row["quality"]


def merit_interval(row: Columns) -> list[float]:
    """The worst and the best that its merit may be."""
    return sorted(metric_of(row).sign * end for end in (row["quality_low"], row["quality_high"]))
