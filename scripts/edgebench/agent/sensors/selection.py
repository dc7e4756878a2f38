"""Finds the sensors that a device has, and picks the one for power."""

from typing import List, Optional

from edgebench.agent.channel import Message
from edgebench.agent.drivers import DEFAULT_BOARD, load_driver
from edgebench.agent.sensors.power import find_hwmon, find_rapl
from edgebench.agent.sensors.power_command import PowerCommand
from edgebench.agent.sensors.soc import Clocks, Load, Temperature
from edgebench.agent.sensors.throttling import Throttling
from edgebench.api.driver import Sensor, SensorError, SensorFinder


class Sensors:
    def __init__(self, settings: Message) -> None:
        """`settings` may have the `board`, and a `power_command`."""
        driver = load_driver(settings.get("board", DEFAULT_BOARD))
        command = settings.get("power_command")
        self.problems: List[str] = []
        self.clocks = Clocks(driver.gpu_clock())
        self.command = PowerCommand(command) if command else None
        finders = driver.sensors(for_power=not command)
        own = [each for each in (_find(finder, self.problems) for finder in finders) if each]
        self.problems += [problem for each in own for problem in each.problems]
        self.gpu_load = next((each for each in own if each.gives_gpu_load), None)
        # Nothing stands in for a command that fails: another sensor would cover something else.
        self.power = self.command or self._power_sensor(own)
        found = [Load(), self.clocks, Temperature(), Throttling(), *own, self.power]
        self.present = [each for each in dict.fromkeys(found) if each and each.description]

    def _power_sensor(self, own: List[Sensor]) -> Optional[Sensor]:
        problems = [each.why_no_power for each in own if each.why_no_power]
        sensor = next((each for each in own if each.power_source), None)
        sensor = sensor or _find(find_hwmon, problems) or _find(find_rapl, problems)
        self.problems += [] if sensor else problems
        return sensor


def _find(finder: SensorFinder, problems: List[str]) -> Optional[Sensor]:
    try:
        return finder()
    except SensorError as error:
        problems.append(str(error))
        return None
