"""Signs that the kernel or the hardware held the clocks down, for heat or for lack of power."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Iterator, List, NamedTuple, Set

from edgebench.agent import sysfs
from edgebench.api.driver import Sensor, Values

if TYPE_CHECKING:
    from edgebench.api.timing import ThrottleEvent

# Fans and alerts are cooling devices too, but slow nothing down.
CPU_COOLING = re.compile(r"cpufreq|^cpu-balanced$|^tegra-heavy$")
GPU_COOLING = re.compile(r"^devfreq-.*(gpu|gv11b|ga10b)|^gpu-balanced$")


class Indicator(NamedTuple):
    part: str  # "cpu" or "gpu"
    cause: str
    file: Path


class Throttling(Sensor):
    description = "throttling events"

    def __init__(self) -> None:
        self._switches = [*_cooling_devices(), *_voltage_alarms()]
        self._counts = {each: sysfs.number(each.file) for each in _event_counters()}
        self._seen: Set[Indicator] = set()
        if not (self._switches or self._counts):
            self.description = ""

    def read(self) -> Values:
        self._seen.update(each for each in self._switches if (sysfs.number(each.file) or 0) > 0)
        return {}

    def throttle_events(self) -> List["ThrottleEvent"]:
        counted = [
            each
            for each, before in self._counts.items()
            if before is not None and (sysfs.number(each.file) or 0) > before
        ]
        causes = sorted({(each.part, each.cause) for each in [*self._seen, *counted]})
        return [{"part": part, "cause": cause} for part, cause in causes]


def _cooling_devices() -> Iterator[Indicator]:
    for device in sysfs.find("sys/class/thermal/cooling_device*"):
        kind = sysfs.text(device / "type")
        if GPU_COOLING.search(kind):
            yield Indicator("gpu", f"heat (cooling device {kind})", device / "cur_state")
        elif CPU_COOLING.search(kind) and _slows_our_cpus(kind):
            yield Indicator("cpu", f"heat (cooling device {kind})", device / "cur_state")


def _slows_our_cpus(kind: str) -> bool:
    if "cpufreq" not in kind:
        return True
    ours = {policy.resolve() for policy in _of_our_cpus("cpufreq")}
    # Older kernels do not name the CPU, and then it may be any.
    named = re.fullmatch(r"cpufreq-(cpu\d+)", kind)
    policies = sysfs.find(f"sys/devices/system/cpu/{named.group(1) if named else 'cpu*'}/cpufreq")
    return all(policy.resolve() in ours for policy in policies)


def _voltage_alarms() -> Iterator[Indicator]:
    for chip in sysfs.chips():
        if sysfs.text(chip / "name") == "rpi_volt":
            yield Indicator("cpu", "a low supply voltage", chip / "in0_lcrit_alarm")


def _event_counters() -> Iterator[Indicator]:
    for file in _of_our_cpus("thermal_throttle/*_throttle_count"):
        yield Indicator("cpu", "heat (the CPU's throttle count rose)", file)
    for file in sysfs.find("sys/class/hwmon/hwmon*/oc*_event_cnt"):
        yield Indicator("cpu", "too high a current (the over-current count rose)", file)


def _of_our_cpus(pattern: str) -> Iterator[Path]:
    for cpu in os.sched_getaffinity(0):
        yield from sysfs.find(f"sys/devices/system/cpu/cpu{cpu}/{pattern}")
