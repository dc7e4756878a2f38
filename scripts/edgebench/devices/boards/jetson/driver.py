"""A Jetson's facts and clock limits, and which settings and sensors it has."""

import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Dict, Optional, Sequence

from edgebench.agent import sysfs
from edgebench.agent.programs import unknown_format
from edgebench.agent.sensors.soc import Clock
from edgebench.agent.sysfs import board_compatible, board_path
from edgebench.api.driver import Driver, SensorFinder
from edgebench.devices.boards.jetson.sensors import Nvmap, Tegrastats
from edgebench.devices.boards.jetson.settings import Clocks, OwnersClocks, PowerMode, current_mode
from edgebench.devices.boards.linux.driver import Governor, model_facts
from edgebench.errors import Failed

if TYPE_CHECKING:
    from edgebench.api.facts import Facts

GPUS = {
    "nvidia,tegra210": "Maxwell GPU",
    "nvidia,tegra186": "Pascal GPU",
    "nvidia,tegra194": "Volta GPU",
    "nvidia,tegra234": "Ampere GPU",
    "nvidia,tegra264": "Blackwell GPU",
}
GPU_DEVFREQ = re.compile(r"\.(gpu|gp10b|gv11b|ga10b)$|^gpu-gpc-0$")
# By nvpmodel's names, each with its units in a MHz: memory moves data on both edges.
LIMITS = {"dla_mhz": ("DLA0?_CORE", 1), "ddr_mts": ("EMC", 2)}


def identity() -> "Facts":
    """The GPU, with the L4T release, which is the version of its driver."""
    gpu = next((GPUS[name] for name in board_compatible() if name in GPUS), None)
    release = sysfs.text(board_path("/etc/nv_tegra_release"))
    if not release:
        return {"accelerator": gpu}
    return {"accelerator": f"{gpu or 'GPU'}, L4T {parse_release(release)}"}


def parse_release(text: str) -> str:
    """The L4T version in /etc/nv_tegra_release, such as 36.4.3."""
    match = re.match(r"# R(\d+) \(\w+\), REVISION: (\d+(?:\.\d+)*)", text)
    if not match:
        raise unknown_format("/etc/nv_tegra_release", text)
    return ".".join(match.groups())


def power_facts() -> "Facts":
    return {"power_mode": current_mode().name}


class Jetson(Driver):
    name = "jetson"
    fact_readers = (model_facts, identity, power_facts)
    # A power mode resets the clocks. Journals hold the names of these classes.
    settings = (
        ("power_mode", OwnersClocks),
        ("power_mode", PowerMode),
        ("pin_clocks", Governor),
        ("pin_clocks", Clocks),
    )

    def sensors(self, for_power: bool) -> Sequence[SensorFinder]:
        return [partial(Tegrastats, for_power), Nvmap]

    def gpu_clock(self) -> Optional[Path]:
        devices = sysfs.find("sys/class/devfreq/*")
        return next((each for each in devices if GPU_DEVFREQ.search(each.name)), None)

    def clock_limits(self) -> Dict[str, float]:
        gpu = self.gpu_clock()
        gpu_mhz = Clock("gpu", gpu).record["max_mhz"] if gpu else None
        found = {"gpu_mhz": gpu_mhz} if gpu_mhz else {}
        mode = _current_section()
        for name, (clock, factor) in LIMITS.items():
            # 0 and -1 leave a clock at the module's top, which the file does not give.
            limit = re.search(rf"^\s*{clock}\s+MAX_FREQ\s+([1-9]\d*)", mode, re.MULTILINE)
            if limit:
                found[name] = factor * int(limit.group(1)) / 1e6
        return found


DRIVER = Jetson()


def _current_section() -> str:
    modes = sysfs.text(board_path("/etc/nvpmodel.conf"))
    if not modes:
        return ""
    try:
        heading = rf"^\s*<\s*POWER_MODEL\s+ID={current_mode().id}\s[^>]*>"
    except Failed:
        return ""
    section = re.search(heading + "([^<]*)", re.sub(r"#.*", "", modes), re.MULTILINE)
    return section.group(1) if section else ""
