"""Finds the sensors that a device has, and picks the one for power."""

from typing import Any, Callable, Dict, List, Optional, Sequence

from edgebench.agent.sensors.clocks import Clocks
from edgebench.agent.sensors.hwmon import find_hwmon
from edgebench.agent.sensors.load import Load
from edgebench.agent.sensors.nvmap import Nvmap
from edgebench.agent.sensors.power_command import PowerCommand
from edgebench.agent.sensors.rapl import find_rapl
from edgebench.agent.sensors.sensor import Sensor, SensorError
from edgebench.agent.sensors.tegrastats import Tegrastats
from edgebench.agent.sensors.temperature import Temperature
from edgebench.agent.sensors.throttle_events import Brakes

Sensing = Dict[str, Any]  # `board` and `power_command`, from the device's entry


class Equipment:
    """A TI board adds nothing: k3conf needs root, and knows no load, temperature or power."""

    def __init__(self, sensing: Sensing) -> None:
        jetson, command = sensing.get("board") == "jetson", sensing.get("power_command")
        self.problems: List[str] = []
        self.clocks, self.brakes = Clocks(with_gpu=jetson), Brakes()
        self.nvmap = Nvmap() if jetson else None
        self.command = PowerCommand(command) if command else None
        self.tegrastats = self._tegrastats() if jetson else None
        # Nothing stands in for a command that fails: another sensor would cover something else.
        self.power = self.command or self._own_power_sensor()
        found = [Load(), self.clocks, Temperature(), self.brakes, self.tegrastats, self.power]
        self.sensors: List[Sensor] = [s for s in dict.fromkeys(found) if s and s.description]

    def _tegrastats(self) -> Optional[Tegrastats]:
        try:
            tegrastats = Tegrastats(for_power=not self.command)
        except SensorError as error:
            self.problems.append(str(error))
            return None
        if not tegrastats.has_gpu_load:
            self.problems.append(
                "GPU load is unknown: tegrastats prints no percentage after GR3D_FREQ. A later "
                "JetPack may."
            )
        return tegrastats

    def _own_power_sensor(self) -> Optional[Sensor]:
        if self.tegrastats and self.tegrastats.power_source:
            return self.tegrastats
        problems = [_lacking_rails(self.tegrastats.rails)] if self.tegrastats else []
        finders: Sequence[Callable[[], Optional[Sensor]]] = (find_hwmon, find_rapl)
        for find in finders:
            try:
                sensor = find()
            except SensorError as error:
                problems.append(str(error))
                continue
            if sensor:
                return sensor
        self.problems += problems
        return None


def _lacking_rails(rails: List[str]) -> str:
    if rails:
        return (
            f"Power is unknown: it is not known which of tegrastats' rails ({', '.join(rails)}) "
            "make up the total. Set `power_command`."
        )
    return (
        "Power is unknown: tegrastats prints no rails. Let your user read the INA3221's files "
        "under /sys/bus/i2c/drivers, if the module has one, or set `power_command`."
    )
