"""The temperature of the processor's hottest spot."""

import re

from edgebench.agent.sensors import files
from edgebench.agent.sensors.sensor import Sensor, Values

PROCESSOR_ZONE = re.compile(r"cpu|gpu|soc|core|cluster|pkg|package|^tj|^main\d|^c7x", re.I)
PROCESSOR_CHIPS = ("coretemp", "k10temp", "zenpower")
# A Jetson's PMIC zone always reads 50 or 100 degrees.
OTHER_PART = re.compile(r"pmic|bat|charger|wifi", re.I)
PLAUSIBLE_C = (-40, 150)  # zones that are switched off read -256, or -40


class Temperature(Sensor):
    def __init__(self) -> None:
        zones = {
            zone / "temp": files.text(zone / "type")
            for zone in files.find("sys/class/thermal/thermal_zone*")
        }
        chips = {chip / "temp1_input": files.text(chip / "name") for chip in files.chips()}
        self._spots = (
            {file: name for file, name in zones.items() if PROCESSOR_ZONE.search(name)}
            or {file: name for file, name in chips.items() if name in PROCESSOR_CHIPS}
            or {file: name for file, name in zones.items() if not OTHER_PART.search(name)}
        )
        if self._spots:
            self.description = f"temperature ({', '.join(sorted(set(self._spots.values())))})"

    def read(self) -> Values:
        lowest, highest = PLAUSIBLE_C
        degrees = (files.number(spot, 1000) for spot in self._spots)
        plausible = [each for each in degrees if each is not None and lowest < each < highest]
        return {"temperature_c": max(plausible)} if plausible else {}
