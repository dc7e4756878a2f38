"""Power from a monitor chip on the board."""

import re
from pathlib import Path
from typing import Callable, Iterator, List, NamedTuple, Optional

from edgebench.agent.sensors import files
from edgebench.agent.sensors.rails import total_among
from edgebench.agent.sensors.sensor import Sensor, SensorError, Values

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
    rails = [rail for chip in files.chips() for rail in _rails(chip)]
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


def _rails(folder: Path) -> Iterator[Rail]:
    chip = files.text(folder / "name")
    if chip == SYSTEM_METER:
        # This driver keeps its files one level up on most kernels.
        for file in [*folder.glob("power1_average"), *folder.glob("device/power1_average")][:1]:
            yield Rail(chip, chip, _microwatts(file))
    elif chip == "ina3221":
        for channel in "123":
            label = files.text(folder / f"in{channel}_label")
            if files.text(folder / f"in{channel}_enable") != "0" and label != "NC":
                watts = _product(folder / f"in{channel}_input", folder / f"curr{channel}_input")
                yield Rail(chip, label or f"{chip} {folder.name}/in{channel}", watts)
    elif MONITOR.match(chip):
        for file in sorted(folder.glob("power*_input")):
            channel = file.name.partition("_")[0]
            label = files.text(folder / f"{channel}_label") or files.text(folder / "label")
            yield Rail(chip, label or f"{chip} {folder.name}/{channel}", _microwatts(file))


def _microwatts(file: Path) -> Callable[[], Optional[float]]:
    return lambda: files.number(file, 1e6)


def _product(millivolts: Path, milliamperes: Path) -> Callable[[], Optional[float]]:
    def watts() -> Optional[float]:
        volts, amperes = files.number(millivolts, 1000), files.number(milliamperes, 1000)
        return None if volts is None or amperes is None else volts * amperes

    return watts
