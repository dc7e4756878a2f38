"""Reads what NVIDIA's tools print on a Jetson."""

import re
from typing import Dict, List, NamedTuple

from edgebench.agent.programs import unknown_format

ALIASES = {"gpu-gpc-0": "GPU"}  # Thor's. Its gpu-nvd-0 is the clock of the video engines.


class Mode(NamedTuple):
    id: int
    name: str


class Clock(NamedTuple):
    min_hz: int
    max_hz: int
    current_hz: int


def parse_release(text: str) -> str:
    """The L4T version in /etc/nv_tegra_release, such as 36.4.3."""
    match = re.match(r"# R(\d+) \(\w+\), REVISION: (\d+(?:\.\d+)*)", text)
    if not match:
        raise unknown_format("/etc/nv_tegra_release", text)
    return ".".join(match.groups())


def parse_mode(output: str) -> Mode:
    """From `nvpmodel -q`."""
    match = re.search(r"^NV Power Mode: *(\S+)\s+(\d+)\s*$", output, re.MULTILINE)
    if not match:
        raise unknown_format("the output of `nvpmodel -q`", output)
    return Mode(int(match.group(2)), match.group(1))


def parse_modes(text: str) -> Dict[Mode, List[str]]:
    """The modes in /etc/nvpmodel.conf, each with its masks of the GPU's units that are off."""
    modes = {}
    for section in re.split(r"^\s*<", re.sub(r"#.*", "", text), flags=re.MULTILINE):
        match = re.match(r"\s*POWER_MODEL\s+ID=(\d+)\s+NAME=([^\s>]+)", section)
        if match:
            masks = re.findall(r"(\w+_PG_MASK)\s+(\w+)", section)
            modes[Mode(int(match.group(1)), match.group(2))] = sorted(map(" ".join, masks))
    if not modes:
        raise unknown_format("/etc/nvpmodel.conf", text)
    return modes


def parse_clocks(output: str) -> Dict[str, Clock]:
    """From `jetson_clocks --show`: cpu0 and so on (those online), GPU, EMC, DLA0_CORE and more."""
    clocks = {}
    pattern = r"^([\w-]+):?(.*) MinFreq=(\d+) MaxFreq=(\d+) CurrentFreq=(\d+)\b"
    for name, status, *rates in re.findall(pattern, output, re.MULTILINE):
        if "Online=0" not in status:
            unit_hz = 1000 if name.startswith("cpu") else 1
            clocks[ALIASES.get(name, name)] = Clock(*(int(rate) * unit_hz for rate in rates))
    if "cpu0" not in clocks or not any(name.startswith("GPU") for name in clocks):
        raise unknown_format("the output of `jetson_clocks --show`", output)
    return clocks


def unlocked(clocks: Dict[str, Clock]) -> List[str]:
    """The CPU and GPU clocks that can still scale. The others keep their range when locked."""
    return [
        name
        for name, clock in clocks.items()
        if name.startswith(("cpu", "GPU")) and clock.min_hz != clock.max_hz
    ]
