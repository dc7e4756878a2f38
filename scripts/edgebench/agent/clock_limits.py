"""The highest clocks that a Jetson's power mode allows, read without root."""

import re
from typing import Dict

from edgebench.agent.boards.files import board_path, read
from edgebench.agent.boards.jetson import current_mode
from edgebench.agent.sensors.clocks import Clocks
from edgebench.errors import Failed

# By nvpmodel's names, each with its units in a MHz: memory moves data on both edges.
LIMITS = {"dla_mhz": ("DLA0?_CORE", 1), "ddr_mts": ("EMC", 2)}


def clock_limits() -> Dict[str, float]:
    """Those that are known; on another board, none."""
    gpus = [each["max_mhz"] for each in Clocks(with_gpu=True).records() if each["part"] == "gpu"]
    found = {"gpu_mhz": gpus[0]} if any(gpus) else {}
    mode = _current_section()
    for name, (clock, factor) in LIMITS.items():
        # 0 and -1 leave a clock at the module's top, which the file does not give.
        limit = re.search(rf"^\s*{clock}\s+MAX_FREQ\s+([1-9]\d*)", mode, re.MULTILINE)
        if limit:
            found[name] = factor * int(limit.group(1)) / 1e6
    return found


def _current_section() -> str:
    modes = read(board_path("/etc/nvpmodel.conf"))
    if modes is None:
        return ""
    try:
        heading = rf"^\s*<\s*POWER_MODEL\s+ID={current_mode().id}\s[^>]*>"
    except Failed:
        return ""
    section = re.search(heading + "([^<]*)", re.sub(r"#.*", "", modes), re.MULTILINE)
    return section.group(1) if section else ""
