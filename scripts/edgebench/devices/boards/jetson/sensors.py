"""A Jetson's GPU load and power rails from tegrastats, and its accelerators' memory from nvmap."""

import re
import shutil
import time
from typing import Dict, List, NamedTuple, Optional

from edgebench.agent import sysfs
from edgebench.agent.sensors.commands import Program, ProgramError, quoted
from edgebench.agent.sensors.power import total_among
from edgebench.agent.sysfs import board_path
from edgebench.api.driver import Sensor, SensorError, Values

INTERVAL_MS = 250
FIELDS = {
    "tegrastats_ram_mb": re.compile(r"\bRAM (\d+)/\d+MB"),
    "gpu_percent": re.compile(r"\bGR3D(?:_FREQ)? (\d+) ?%"),
    # Not @-256C, which is what a GPU that is switched off reads.
    "gpu_temperature_c": re.compile(r"\b(?:GPU|gpu)@(-?\d\d?(?:\.\d+)?|1\d\d(?:\.\d+)?)C"),
}
# Now, then the average, and from JetPack 7.2 the peak. Older releases leave the unit out.
RAIL = re.compile(r"(\w+) (\d+)(?:mW)?(?:/\d+(?:mW)?){1,2}(?= |$)")
NO_GPU_LOAD = (
    "GPU load is unknown: tegrastats prints no percentage after GR3D_FREQ. A later JetPack may."
)


class Line(NamedTuple):
    values: Values
    rails_w: Dict[str, float]


def parse(line: str) -> Line:
    matches = {name: pattern.search(line) for name, pattern in FIELDS.items()}
    if not matches["tegrastats_ram_mb"]:
        raise ProgramError(f"printed a line of an unknown form, {quoted(line)}")
    return Line(
        {name: float(match.group(1)) for name, match in matches.items() if match},
        {name: int(milliwatts) / 1000 for name, milliwatts in RAIL.findall(line)},
    )


class Tegrastats(Sensor):
    """Waits for the first line, which shows what this board and release give."""

    def __init__(self, for_power: bool) -> None:
        if not shutil.which("tegrastats"):
            raise SensorError(
                "GPU load is unknown: tegrastats is not on the device's PATH. Install "
                "nvidia-l4t-tools, or leave `board: jetson` out if this is no Jetson."
            )
        # Into a pipe, some releases print only every few kilobytes.
        launcher = ["stdbuf", "-oL"] if shutil.which("stdbuf") else ["/usr/bin/env"]
        self._program = Program([*launcher, "tegrastats", "--interval", str(INTERVAL_MS)])
        try:
            first = self._first_line()
        except SensorError:
            self.close()
            raise
        self.gives_gpu_load = "gpu_percent" in first.values
        self.problems = [] if self.gives_gpu_load else [NO_GPU_LOAD]
        self.why_no_power = _lacking_rails(list(first.rails_w))
        self._total = total_among(first.rails_w) if for_power else None
        if self._total:
            self.power_source = f"tegrastats, {self._total}"
        gives = ["GPU load"] * self.gives_gpu_load + ["power"] * bool(self._total)
        self.description = f"{' and '.join(gives) or 'memory'} from tegrastats"

    def read(self) -> Values:
        lines = self._lines()
        if not lines:
            return {}
        values, rails_w = lines[-1]
        if self._total and all(rail in rails_w for rail in self._total.rails):
            watts = sum(rails_w[rail] for rail in self._total.rails)
            if watts:
                values["power_w"] = watts
        return values

    def cpu_seconds(self) -> float:
        return self._program.cpu_seconds()

    def close(self) -> None:
        self._program.close()

    def _first_line(self) -> Line:
        while True:
            for line in self._lines():
                return line
            time.sleep(0.02)

    def _lines(self) -> List[Line]:
        try:
            lines = list(map(parse, self._program.lines()))
            if self._program.ended:
                raise ProgramError("exited", self._program.last_error())
        except ProgramError as error:
            raise SensorError(
                f"tegrastats {error}, so none of its readings are used. See what "
                f"`tegrastats --interval {INTERVAL_MS}` does on the device."
            ) from None
        return lines


def _lacking_rails(rails: List[str]) -> str:
    if rails:
        return (
            f"Power is unknown: it is not known which of tegrastats' rails ({', '.join(rails)}) "
            "make up the total. Set `power_command`."
        )
    return (
        "Power is unknown: tegrastats prints no rails. Let your user read the INA3221's files "
        "under /sys/bus/i2c/drivers, if the module has one, or set `power_command`."
    )


CLIENT = re.compile(r" (\d+) +(\d+)K$", re.M)
IN_USE = re.compile(r"^NvMapMemUsed: +(\d+) kB", re.M)


class Nvmap(Sensor):
    """To be made before the worker starts."""

    def __init__(self) -> None:
        self._before_kb = _in_use_kb()
        if _clients():
            self.description = "accelerator memory (what nvmap lists for the process)"
        elif self._before_kb is not None:
            self.description = (
                "accelerator memory (the rise of NvMapMemUsed since before the process started)"
            )

    def held_mb(self, pid: int) -> Optional[float]:
        clients, now_kb = _clients(), _in_use_kb()
        if clients:
            sizes = [int(size) for owner, size in CLIENT.findall(clients) if int(owner) == pid]
            return sum(sizes) * 1024 / 1e6
        # If it fell, another program gave memory back, and hid the worker's.
        if now_kb is None or self._before_kb is None or now_kb < self._before_kb:
            return None
        return (now_kb - self._before_kb) * 1024 / 1e6


def _clients() -> str:
    """The table of who holds how much, if we may read it and know its columns."""
    table = sysfs.text(board_path("/sys/kernel/debug/nvmap/iovmm/clients"))
    return table if table.split()[:4] == ["CLIENT", "PROCESS", "PID", "SIZE"] else ""


def _in_use_kb() -> Optional[int]:
    match = IN_USE.search(sysfs.text(board_path("/proc/meminfo")))
    return int(match.group(1)) if match else None
