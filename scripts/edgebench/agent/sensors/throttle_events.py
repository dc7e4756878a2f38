"""Signs that the kernel or the hardware held the clocks down, for heat or for lack of power."""

import os
import re
from pathlib import Path
from typing import Dict, Iterator, List, NamedTuple, Set

from edgebench.agent.sensors import files
from edgebench.agent.sensors.raspberry_pi import FirmwareHeat, is_raspberry_pi
from edgebench.agent.sensors.sensor import Sensor, Values

# Fans and alerts are cooling devices too, but slow nothing down.
CPU_COOLING = re.compile(r"cpufreq|^cpu-balanced$|^tegra-heavy$")
GPU_COOLING = re.compile(r"^devfreq-.*(gpu|gv11b|ga10b)|^gpu-balanced$")


class Brake(NamedTuple):
    part: str  # "cpu" or "gpu"
    cause: str
    file: Path


class Brakes(Sensor):
    def __init__(self) -> None:
        self._switches = [*_cooling_devices(), *_voltage_alarms()]
        self._counts = {brake: files.number(brake.file) for brake in _event_counters()}
        self._applied: Set[Brake] = set()
        self._firmware = FirmwareHeat() if is_raspberry_pi() else None
        if self._switches or self._counts or self._firmware:
            self.description = "throttling events"

    def read(self) -> Values:
        self._applied.update(each for each in self._switches if (files.number(each.file) or 0) > 0)
        if self._firmware:
            self._firmware.read()
        return {}

    def applied(self) -> List[Dict[str, str]]:
        counted = [
            brake
            for brake, before in self._counts.items()
            if before is not None and (files.number(brake.file) or 0) > before
        ]
        causes = sorted({(brake.part, brake.cause) for brake in [*self._applied, *counted]})
        causes += [("cpu", cause) for cause in self._firmware.causes()] if self._firmware else []
        return [{"part": part, "cause": cause} for part, cause in causes]


def _cooling_devices() -> Iterator[Brake]:
    for device in files.find("sys/class/thermal/cooling_device*"):
        kind = files.text(device / "type")
        if GPU_COOLING.search(kind):
            yield Brake("gpu", f"heat (cooling device {kind})", device / "cur_state")
        elif CPU_COOLING.search(kind) and _slows_our_cpus(kind):
            yield Brake("cpu", f"heat (cooling device {kind})", device / "cur_state")


def _slows_our_cpus(kind: str) -> bool:
    if "cpufreq" not in kind:
        return True
    ours = {policy.resolve() for policy in _of_our_cpus("cpufreq")}
    # Older kernels do not name the CPU, and then it may be any.
    named = re.fullmatch(r"cpufreq-(cpu\d+)", kind)
    policies = files.find(f"sys/devices/system/cpu/{named.group(1) if named else 'cpu*'}/cpufreq")
    return all(policy.resolve() in ours for policy in policies)


def _voltage_alarms() -> Iterator[Brake]:
    for chip in files.chips():
        if files.text(chip / "name") == "rpi_volt":
            yield Brake("cpu", "a low supply voltage", chip / "in0_lcrit_alarm")


def _event_counters() -> Iterator[Brake]:
    for file in _of_our_cpus("thermal_throttle/*_throttle_count"):
        yield Brake("cpu", "heat (the CPU's throttle count rose)", file)
    for file in files.find("sys/class/hwmon/hwmon*/oc*_event_cnt"):
        yield Brake("cpu", "too high a current (the over-current count rose)", file)


def _of_our_cpus(pattern: str) -> Iterator[Path]:
    for cpu in os.sched_getaffinity(0):
        yield from files.find(f"sys/devices/system/cpu/cpu{cpu}/{pattern}")
