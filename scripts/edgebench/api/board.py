"""A kind of board, as a device's `board` names it. No heavy imports: the Snakefile loads this."""

from typing import NamedTuple, Protocol, runtime_checkable

from edgebench.api.driver import Driver
from edgebench.api.facts import Facts
from edgebench.api.plugins import Ref
from edgebench.api.profile import Peak

Clocks = dict[str, float]  # such as `accelerator_mhz` and `ddr_mts`


@runtime_checkable
class Board(Protocol):
    """Derive from it to get the defaults, and register an instance under `edgebench.boards`."""

    driver: Ref[Driver]  # its facts, clock settings and sensors, which run on the device
    accelerators: tuple[str, ...] = ()  # as `placement` names them, and so `peaks` in the config

    def has_peaks(self, facts: Facts) -> bool:
        return False

    def peaks(self, facts: Facts, clocks: Clocks) -> list[Peak]:
        """Of the accelerators, if it `has_peaks`. `clocks` are its driver's, in a timing."""
        return []


MacsPerCycle = dict[str, int]  # by precision


class Clocked(NamedTuple):
    """Gives dense peaks, from the units that a board has and the clocks that it runs at."""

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
