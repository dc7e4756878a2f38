"""Power from the energy counters of x86 processors."""

from pathlib import Path
from time import monotonic
from typing import List, Optional

from edgebench.agent.sensors import files
from edgebench.agent.sensors.sensor import Sensor, SensorError, Values


class Rapl(Sensor):
    description = "power from RAPL"
    power_source = "RAPL: the CPU packages alone, without memory or the rest of the machine"

    def __init__(self, packages: List[Path]) -> None:
        self._counters = [package / "energy_uj" for package in packages]
        self._ranges = [files.number(package / "max_energy_range_uj") for package in packages]
        self._time, self._counts = monotonic(), list(map(files.number, self._counters))
        if None in self._counts:
            raise SensorError(
                "The CPU's energy counters (RAPL) cannot be read; Linux keeps them to root. For "
                "power and energy, run `sudo chmod a+r /sys/class/powercap/intel-rapl:*/energy_uj` "
                "on the device, or set `power_command`."
            )

    def read(self) -> Values:
        since, before = self._time, self._counts
        self._time, self._counts = monotonic(), list(map(files.number, self._counters))
        used = [each for each in map(_rise, before, self._counts, self._ranges) if each]
        if len(used) < len(self._counters):  # in a virtual machine they may stand still
            return {}
        return {"power_w": sum(used) / 1e6 / (self._time - since)}


def find_rapl() -> Optional[Rapl]:
    # Cores lie within a package and packages within psys; intel-rapl-mmio repeats a package.
    zones = files.find("sys/class/powercap/intel-rapl:*")
    packages = [zone for zone in zones if files.text(zone / "name").startswith("package")]
    return Rapl(packages) if packages else None


def _rise(before: Optional[float], now: Optional[float], wrap: Optional[float]) -> Optional[float]:
    if before is None or now is None:
        return None
    if now >= before:
        return now - before
    return now + wrap - before if wrap else None
