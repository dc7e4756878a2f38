"""Dense peaks, from the units that a board has and the clocks that it runs at."""

from typing import NamedTuple

from edgebench.api.board import Clocks
from edgebench.api.profile import Peak

MacsPerCycle = dict[str, int]  # by precision


class Clocked(NamedTuple):
    clocks: Clocks
    top: Clocks  # for those that are not known
    bus_bytes: int

    def peaks(self, placement: str, units: str, macs: MacsPerCycle, clock: str) -> list[Peak]:
        mhz, at = self._rate(clock, "MHz")
        if not mhz:
            return []
        mts, memory_at = self._rate("ddr_mts", "MT/s")
        gb_per_s = self.bus_bytes * mts / 1000 or None
        source = f"from the table of boards: dense, {units} at {at}"
        source += f", memory at {memory_at}" if gb_per_s else ""
        return [
            Peak(
                placement=placement,
                precision=precision,
                gops=2 * count * mhz / 1000,
                gb_per_s=gb_per_s,
                source=source,
            )
            for precision, count in macs.items()
        ]

    def _rate(self, clock: str, unit: str) -> tuple[float, str]:
        if clock in self.clocks:
            return self.clocks[clock], f"{self.clocks[clock]:,.0f} {unit}"
        top = self.top.get(clock, 0)
        return top, f"its top {top:,.0f} {unit} (the clock in use is unknown)"
