"""Power from a monitor chip on the board, or from the energy counters of x86 processors."""

import re
from pathlib import Path
from time import monotonic
from typing import Callable, Collection, Iterator, List, NamedTuple, Optional, Tuple

from edgebench.agent import sysfs
from edgebench.api.driver import Sensor, SensorError, Values


# Which of a board's power rails make up its total. Rails nest, so only known sets are added.
class Total(NamedTuple):
    rails: Tuple[str, ...]
    covers: str

    def __str__(self) -> str:
        return f"{' + '.join(self.rails)}: {self.covers}"


MODULE = "the module, without its carrier board"
TOTALS = [
    Total(("POM_5V_IN",), MODULE),  # Nano
    Total(("VDD_IN",), MODULE),  # Xavier NX, Orin NX and Orin Nano
    Total(("VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0"), MODULE),  # AGX Orin; the last feeds VDDQ
    Total(("GPU", "CPU", "SOC", "CV", "VDDRQ", "SYS5V"), MODULE),  # AGX Xavier
    Total(("VIN",), "the board's input"),  # Thor
]


def total_among(rails: Collection[str]) -> Optional[Total]:
    return next((total for total in TOTALS if set(total.rails) <= set(rails)), None)


class Rapl(Sensor):
    description = "power from RAPL"
    power_source = "RAPL: the CPU packages alone, without memory or the rest of the machine"

    def __init__(self, packages: List[Path]) -> None:
        self._counters = [package / "energy_uj" for package in packages]
        self._ranges = [sysfs.number(package / "max_energy_range_uj") for package in packages]
        self._time, self._counts = monotonic(), list(map(sysfs.number, self._counters))
        if None in self._counts:
            raise SensorError(
                "The CPU's energy counters (RAPL) cannot be read; Linux keeps them to root. For "
                "power and energy, run `sudo chmod a+r /sys/class/powercap/intel-rapl:*/energy_uj` "
                "on the device, or set `power_command`."
            )

    def read(self) -> Values:
        since, before = self._time, self._counts
        self._time, self._counts = monotonic(), list(map(sysfs.number, self._counters))
        used = [each for each in map(_rise, before, self._counts, self._ranges) if each]
        if len(used) < len(self._counters):  # in a virtual machine they may stand still
            return {}
        return {"power_w": sum(used) / 1e6 / (self._time - since)}


def find_rapl() -> Optional[Rapl]:
    # Cores lie within a package and packages within psys; intel-rapl-mmio repeats a package.
    zones = sysfs.find("sys/class/powercap/intel-rapl:*")
    packages = [zone for zone in zones if sysfs.text(zone / "name").startswith("package")]
    return Rapl(packages) if packages else None


def _rise(before: Optional[float], now: Optional[float], wrap: Optional[float]) -> Optional[float]:
    if before is None or now is None:
        return None
    if now >= before:
        return now - before
    return now + wrap - before if wrap else None


# Batteries, USB ports, CPUs and graphics cards report power too, but not the board's.
MONITOR = re.compile(r"ina\d{3}|ltc\d{4}|adm127\d|isl28022")
SYSTEM_METER = "power_meter"  # ACPI's, in servers


class Rail(NamedTuple):
    chip: str
    name: str
    watts: Callable[[], Optional[float]]


class Hwmon(Sensor):
    description = "power from hwmon"

    def __init__(self, rails: List[Rail], source: str) -> None:
        self._rails = rails
        self.power_source = f"hwmon, {source}"

    def read(self) -> Values:
        watts = [each for each in (rail.watts() for rail in self._rails) if each is not None]
        return {"power_w": sum(watts)} if len(watts) == len(self._rails) and sum(watts) > 0 else {}


def find_hwmon() -> Optional[Hwmon]:
    rails = [rail for chip in sysfs.chips() for rail in _rails_of(chip)]
    if not rails:
        return None
    sensor = _for_the_board(rails)
    if not sensor.read():
        raise SensorError(
            f"The power monitor ({rails[0].chip}) gives no reading above 0. Check that its files "
            "in /sys/class/hwmon can be read, or set `power_command`."
        )
    return sensor


def _for_the_board(rails: List[Rail]) -> Hwmon:
    names = [rail.name for rail in rails]
    total = total_among([name for name in names if names.count(name) == 1])
    if total:
        return Hwmon([rail for rail in rails if rail.name in total.rails], str(total))
    if len(rails) > 1:
        raise SensorError(
            f"hwmon has several power rails ({', '.join(names)}), and does not say which feed "
            "which. Set `power_command` to print the watts of those that you want."
        )
    if rails[0].chip == SYSTEM_METER:
        return Hwmon(rails, "the ACPI power meter: the system, as its firmware averages it")
    return Hwmon(rails, f"{names[0]}: the only monitored rail, which may not feed the whole board")


def _rails_of(folder: Path) -> Iterator[Rail]:
    chip = sysfs.text(folder / "name")
    if chip == SYSTEM_METER:
        # This driver keeps its files one level up on most kernels.
        for file in [*folder.glob("power1_average"), *folder.glob("device/power1_average")][:1]:
            yield Rail(chip, chip, _microwatts(file))
    elif chip == "ina3221":
        for channel in "123":
            label = sysfs.text(folder / f"in{channel}_label")
            if sysfs.text(folder / f"in{channel}_enable") != "0" and label != "NC":
                watts = _product(folder / f"in{channel}_input", folder / f"curr{channel}_input")
                yield Rail(chip, label or f"{chip} {folder.name}/in{channel}", watts)
    elif MONITOR.match(chip):
        for file in sorted(folder.glob("power*_input")):
            channel = file.name.partition("_")[0]
            label = sysfs.text(folder / f"{channel}_label") or sysfs.text(folder / "label")
            yield Rail(chip, label or f"{chip} {folder.name}/{channel}", _microwatts(file))


def _microwatts(file: Path) -> Callable[[], Optional[float]]:
    return lambda: sysfs.number(file, 1e6)


def _product(millivolts: Path, milliamperes: Path) -> Callable[[], Optional[float]]:
    def watts() -> Optional[float]:
        volts, amperes = sysfs.number(millivolts, 1000), sysfs.number(milliamperes, 1000)
        return None if volts is None or amperes is None else volts * amperes

    return watts
