"""The user's `power_command`: it prints one number of watts and exits, or a line a reading."""

import math
import re
from time import monotonic
from typing import List, Optional

from edgebench.agent.sensors.program import Program, ProgramError
from edgebench.api.driver import Sensor, SensorError, Values

WATTS = re.compile(r"(\+?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?) ?W?")
# One that exits is started again once its CPU time is down to this share of the time since.
CPU_SHARE = 0.004
HURRIED_PAUSE_S = 0.5
MOST_LINES = 50  # of those that came since the last look
ADVICE = (
    "Make it print the watts as a number above 0, such as 4.2: once before it exits with status "
    "0, or on a new, flushed line for each reading."
)


class PowerCommand(Sensor):
    description = "power from power_command"
    power_source = "power_command: whatever its meter is connected to"

    def __init__(self, command: str) -> None:
        self.hurried = False  # nothing is being timed, and readings are wanted
        self._command = command
        self._program: Optional[Program] = None
        self._earlier_cpu_s = 0.0
        self._started = 0.0
        self._lines = 0
        self._held: List[float] = []

    def read(self) -> Values:
        try:
            watts = self._new_watts()
        except ProgramError as error:
            # What it printed may repeat its text, with a login or a token.
            raise SensorError(
                f"Power is unknown: power_command {error.deed}; `doctor` tells more. {ADVICE}",
                in_private=f"Power is unknown: power_command {error}. {ADVICE}",
            ) from None
        return {"power_w": sum(watts) / len(watts)} if watts else {}

    def cpu_seconds(self) -> float:
        program = self._program
        return self._earlier_cpu_s + (program.cpu_seconds() if program else 0)

    def close(self) -> None:
        if self._program:
            self._program.close()

    def _new_watts(self) -> List[float]:
        program = self._program
        if program is None or program.ended:
            if program is None or monotonic() - self._started >= self._pause(program):
                self._start()
            return []
        lines = program.lines()
        self._lines += len(lines)
        self._held += map(parse_watts, lines[:: 1 + len(lines) // MOST_LINES])
        if program.ended and self._lines != 1:
            # Several may be a meter that gave up, or a number for each of several rails.
            raise ProgramError(f"exited after printing {self._lines} lines", program.last_error())
        if not program.ended and self._lines < 2:
            return []  # it may yet fail, or hang
        watts, self._held = self._held, []
        return watts

    def _pause(self, ended: Program) -> float:
        pause = ended.cpu_seconds() / CPU_SHARE
        return min(pause, HURRIED_PAUSE_S) if self.hurried else pause

    def _start(self) -> None:
        self.close()
        spent = self.cpu_seconds()
        self._program, self._earlier_cpu_s = Program(["/bin/sh", "-c", self._command]), spent
        self._started, self._lines = monotonic(), 0


def parse_watts(line: str) -> float:
    match = WATTS.fullmatch(line)
    # A running device draws something: 0 is what a script prints when its meter did not answer.
    if not match or not 0 < float(match.group(1)) < math.inf:
        raise ProgramError("printed something other than watts", line)
    return float(match.group(1))
