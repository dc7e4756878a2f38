"""A Raspberry Pi's firmware slows the cores for heat, and the kernel does not learn of it."""

import re
from typing import TYPE_CHECKING, List, Optional

from edgebench.agent.programs import locate, run
from edgebench.agent.sensors.soc import Temperature
from edgebench.agent.sensors.throttling import Throttling
from edgebench.agent.sysfs import board_compatible
from edgebench.api.driver import Sensor, Values
from edgebench.errors import Failed

if TYPE_CHECKING:
    from edgebench.api.timing import ThrottleEvent

LIMIT_C = 80  # on every model
SOFT_LIMIT_C = 60  # of a 3B+, unless config.txt moves it
# Of `vcgencmd get_throttled`: the clock is capped, or the soft limit holds. The other two flags
# also stand for a low voltage.
HOT_NOW = 0b1010
HOT_SINCE_BOOT = HOT_NOW << 16


def find_firmware_throttling() -> Optional[Sensor]:
    is_raspberry_pi = any(name.startswith("raspberrypi,") for name in board_compatible())
    return FirmwareThrottling() if is_raspberry_pi else None


class FirmwareThrottling(Sensor):
    """The flags know the owner's own limits, but only the group `video` may ask for them."""

    description = Throttling.description

    def __init__(self) -> None:
        self._temperature, self._hottest_c = Temperature(), 0.0
        self._flags_before = _flags()
        has_soft_limit = "raspberrypi,3-model-b-plus" in board_compatible()
        self._limit_c = SOFT_LIMIT_C if has_soft_limit and self._flags_before is None else LIMIT_C

    def read(self) -> Values:
        self._hottest_c = max([self._hottest_c, *self._temperature.read().values()])
        return {}

    def throttle_events(self) -> List["ThrottleEvent"]:
        return [{"part": "cpu", "cause": cause} for cause in self._causes()]

    def _causes(self) -> List[str]:
        if self._hottest_c >= self._limit_c:
            return [
                f"heat ({self._hottest_c:.0f} °C; its firmware throttles from {self._limit_c} °C)"
            ]
        before, after = self._flags_before, _flags()
        if before is not None and after and after & (HOT_NOW | HOT_SINCE_BOOT & ~before):
            return ["heat (its firmware capped the clock)"]
        return []


def _flags() -> Optional[int]:
    try:
        found = re.search(
            r"throttled=(0x[\da-f]+)", run([locate("vcgencmd"), "get_throttled"]), re.I
        )
    except Failed:
        return None
    return int(found.group(1), 16) if found else None
