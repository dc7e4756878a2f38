"""The series of a row's timeline, and the range over which each is worth drawing."""

from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator

from edgebench.api.row import Row

HIGHEST_LATENCY = 200  # percent of the median: one stall must not flatten every line


@dataclass(frozen=True)
class Track:
    key: str
    title: str
    unit: str
    least_span: float | None = None
    """For a scale that need not start at zero: it keeps a sensor's jitter from looking large."""

    def values(self, row: Row) -> np.ndarray:
        """One for each of the row's times, with NaN for a gap."""
        readings = _timeline(row).get(self.key) or [None] * len(seconds_of(row))
        values = np.array(readings, float)
        return 100 * values / row["latency_ms"] if self is LATENCY else values

    def ticks(self, rows: list[Row]) -> list[float]:
        """Round values, of which the first and the last are the ends of the scale."""
        values = np.concatenate([self.values(row) for row in rows])
        if self is LATENCY:
            values = np.minimum(np.append(values, 100), HIGHEST_LATENCY)
        low, high = np.nanmin(values), np.nanmax(values)
        if self.least_span is None:
            low, high = 0, high or 1
        else:
            margin = max(0, self.least_span - (high - low)) / 2
            low, high = max(low - margin, min(low, 0)), high + margin
        return list(MaxNLocator(3, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high))


LATENCY = Track("latency_ms", "Latency", "% of the variant's median", least_span=20)
TRACKS = [
    LATENCY,
    Track("cpu_mhz", "CPU clock", "MHz"),
    Track("temperature_c", "Temperature", "°C", least_span=10),
    Track("power_w", "Power", "W"),
    Track("cpu_percent", "CPU load", "% of a core"),
    Track("gpu_percent", "GPU load", "%"),
    Track("memory_mb", "Memory in use", "MB", least_span=100),
]


def seconds_of(row: Row) -> np.ndarray:
    return np.array(_timeline(row).get("seconds", []), float)


def known_tracks(rows: list[Row]) -> list[Track]:
    return [t for t in TRACKS if any(np.isfinite(t.values(row)).any() for row in rows)]


def _timeline(row: Row) -> dict[str, list[float | None]]:
    return row["detail"].get("timeline") or {}
