"""A kind of board, as a device's `board` names it. No heavy imports: the Snakefile loads this."""

from typing import Protocol, runtime_checkable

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
