"""The load of the CPUs in use, and the memory that the device has given out."""

import re
from pathlib import Path
from time import monotonic

from edgebench.agent.sensors import files
from edgebench.agent.sensors.sensor import Sensor, Values
from edgebench.agent.system import busy_cpu_seconds

MEMINFO = Path("/proc/meminfo")
MEMORY = re.compile(r"MemTotal: +(\d+).*?MemAvailable: +(\d+)", re.S)


class Load(Sensor):
    description = "CPU load and memory"

    def __init__(self) -> None:
        self._time, self._busy_s = monotonic(), busy_cpu_seconds()

    def read(self) -> Values:
        since, before = self._time, self._busy_s
        self._time, self._busy_s = monotonic(), busy_cpu_seconds()
        values = {"cpu_percent": 100 * (self._busy_s - before) / (self._time - since)}
        memory = MEMORY.match(files.text(MEMINFO))
        if memory:
            values["memory_mb"] = (int(memory.group(1)) - int(memory.group(2))) * 1024 / 1e6
        return values
