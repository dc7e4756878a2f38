"""What every Linux board has."""

from typing import TYPE_CHECKING, Sequence

from edgebench.agent import sysfs
from edgebench.api.driver import Driver, SensorFinder
from edgebench.devices.boards.linux.device.governor import Governor
from edgebench.devices.boards.linux.device.raspberry_pi import find_firmware_throttling

if TYPE_CHECKING:
    from edgebench.api.facts import Facts


def model_facts() -> "Facts":
    return {"model": sysfs.text(sysfs.board_path("/proc/device-tree/model")) or None}


class Linux(Driver):
    name = "linux"
    fact_readers = (model_facts,)
    settings = (("pin_clocks", Governor),)

    def sensors(self, for_power: bool) -> Sequence[SensorFinder]:
        """A Raspberry Pi is recognised, and needs no `board`."""
        return [find_firmware_throttling]


DRIVER = Linux()
