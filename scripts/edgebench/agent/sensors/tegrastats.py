"""A Jetson's GPU load and power rails, from NVIDIA's tegrastats."""

import re
import shutil
import time
from typing import Dict, List, NamedTuple

from edgebench.agent.sensors.program import Program, ProgramError, quoted
from edgebench.agent.sensors.rails import total_among
from edgebench.agent.sensors.sensor import Sensor, SensorError, Values

INTERVAL_MS = 250
FIELDS = {
    "tegrastats_ram_mb": re.compile(r"\bRAM (\d+)/\d+MB"),
    "gpu_percent": re.compile(r"\bGR3D(?:_FREQ)? (\d+) ?%"),
    # Not @-256C, which is what a GPU that is switched off reads.
    "gpu_temperature_c": re.compile(r"\b(?:GPU|gpu)@(-?\d\d?(?:\.\d+)?|1\d\d(?:\.\d+)?)C"),
}
# Now, then the average, and from JetPack 7.2 the peak. Older releases leave the unit out.
RAIL = re.compile(r"(\w+) (\d+)(?:mW)?(?:/\d+(?:mW)?){1,2}(?= |$)")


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
        self.has_gpu_load = "gpu_percent" in first.values
        self.rails = list(first.rails_w)
        self._total = total_among(self.rails) if for_power else None
        if self._total:
            self.power_source = f"tegrastats, {self._total}"
        gives = ["GPU load"] * self.has_gpu_load + ["power"] * bool(self._total)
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
                raise ProgramError("exited", self._program.complaint())
        except ProgramError as error:
            raise SensorError(
                f"tegrastats {error}, so none of its readings are used. See what "
                f"`tegrastats --interval {INTERVAL_MS}` does on the device."
            ) from None
        return lines
