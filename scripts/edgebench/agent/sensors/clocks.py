"""The clocks under a worker: of the CPU that it is on, and of a Jetson's GPU."""

import os
import re
from pathlib import Path
from typing import Any, Dict, List, Optional

from edgebench.agent.sensors import files, processes
from edgebench.agent.sensors.sensor import Sensor, Values

JETSON_GPU = re.compile(r"\.(gpu|gp10b|gv11b|ga10b)$|^gpu-gpc-0$")


class Clock:
    """A cpufreq policy, which counts in kHz, or a devfreq device, which counts in Hz."""

    def __init__(self, part: str, folder: Path) -> None:
        prefix, self._per_mhz = ("scaling_", 1e3) if part == "cpu" else ("", 1e6)
        self._current = folder / f"{prefix}cur_freq"
        self.record: Dict[str, Any] = {
            "part": part,
            "governor": files.text(folder / f"{prefix}governor") or None,
            "min_mhz": files.number(folder / f"{prefix}min_freq", self._per_mhz),
            "max_mhz": files.number(folder / f"{prefix}max_freq", self._per_mhz),
        }

    def mhz(self) -> Optional[float]:
        return files.number(self._current, self._per_mhz) or None


class Clocks(Sensor):
    """An idle core may show any clock, so nothing is read unless `worker` names a process."""

    def __init__(self, with_gpu: bool) -> None:
        self.worker: Optional[int] = None
        self._of_cpu = {
            cpu: Clock("cpu", folder)
            for cpu in sorted(os.sched_getaffinity(0))
            for folder in files.find(f"sys/devices/system/cpu/cpu{cpu}/cpufreq")
        }
        devices = files.find("sys/class/devfreq/*") if with_gpu else []
        self._gpus = [Clock("gpu", each) for each in devices if JETSON_GPU.search(each.name)][:1]
        parts = ["CPU"] * bool(self._of_cpu) + ["GPU"] * bool(self._gpus)
        self.description = f"{' and '.join(parts)} clocks" if parts else ""

    def read(self) -> Values:
        worker = self.worker
        status = processes.status(worker) if worker else None
        if not status:
            return {}
        values = {"gpu_mhz": self._gpus[0].mhz() if self._gpus else None}
        if status.cpu in self._of_cpu:
            values["cpu_mhz"] = self._of_cpu[status.cpu].mhz()
            values["busy_cpu"] = status.cpu if status.running else None
        return {name: value for name, value in values.items() if value is not None}

    def records(self) -> List[Dict[str, Any]]:
        """Governors and limits, as they were at the start. CPUs that are alike share an entry."""
        cpus = [clock.record for clock in self._of_cpu.values()]
        kinds = [record for number, record in enumerate(cpus) if record not in cpus[:number]]
        return [
            dict(kind, cpus=[cpu for cpu, record in zip(self._of_cpu, cpus) if record == kind])
            for kind in kinds
        ] + [gpu.record for gpu in self._gpus]
