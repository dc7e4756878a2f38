"""Programs that print readings, such as the user's `power_command`."""

import math
import os
import re
import subprocess
from contextlib import suppress
from time import monotonic
from typing import IO, List, Optional

from edgebench.agent import processes
from edgebench.api.driver import Sensor, SensorError, Values
from edgebench.tool_output import describe_exit

SILENCE_S = 10.0
PIPE_BYTES = 65536
LONGEST_LINE = 4096
QUOTED_CHARACTERS = 160


class ProgramError(Exception):
    """What the program did, to follow its name in a sentence."""

    def __init__(self, deed: str, words: str = "") -> None:
        """`words` are the program's own."""
        super().__init__(f"{deed} ({quoted(words)})" if words else deed)
        self.deed = deed


class Program:
    """It stays in our process group, and so dies with the session."""

    def __init__(self, command: List[str]) -> None:
        self._process = subprocess.Popen(
            [word.encode() for word in command],  # Python 3.6 would take the C locale for ASCII
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=dict(os.environ, PYTHONUNBUFFERED="1"),
        )
        assert self._process.stdout and self._process.stderr
        self._output, self._errors = self._process.stdout, self._process.stderr
        for pipe in (self._output, self._errors):
            os.set_blocking(pipe.fileno(), False)
        self._unfinished = self._stderr = ""
        self._heard = monotonic()
        self._final_cpu_s = 0.0

    @property
    def ended(self) -> bool:
        return self._process.returncode is not None

    def lines(self) -> List[str]:
        """Those printed since the last call. Raises if the program failed or fell silent."""
        self._reap()
        self._stderr = (self._stderr + _waiting(self._errors))[-LONGEST_LINE:]
        if self._process.returncode:
            raise ProgramError(describe_exit(self._process.returncode), self.last_error())
        printed = self._unfinished + _waiting(self._output) + ("\n" if self.ended else "")
        *finished, self._unfinished = printed.split("\n")
        if len(self._unfinished) > LONGEST_LINE:
            raise ProgramError("printed on without ending the line", self._unfinished)
        lines = list(filter(None, map(str.strip, finished)))
        if lines:
            self._heard = monotonic()
        elif not self.ended and monotonic() - self._heard > SILENCE_S:
            raise ProgramError(f"printed no line for {SILENCE_S:g} s", self.last_error())
        return lines

    def last_error(self) -> str:
        """Its last words on standard error."""
        return self._stderr.strip().rpartition("\n")[2]

    def cpu_seconds(self) -> float:
        return self._final_cpu_s if self.ended else processes.family_cpu_seconds(self._process.pid)

    def close(self) -> None:
        if not self.ended:
            self._final_cpu_s = self.cpu_seconds()
            processes.kill_family(self._process.pid)
        # What we may not kill, because sudo started it, ends when it next prints.
        self._output.close()
        self._errors.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=1)

    def _reap(self) -> None:
        """As `Popen.poll` does, but that does not tell the CPU time."""
        if self.ended:
            return
        pid, status, usage = os.wait4(self._process.pid, os.WNOHANG)
        if pid:
            self._final_cpu_s = usage.ru_utime + usage.ru_stime
            killed = os.WIFSIGNALED(status)
            self._process.returncode = -os.WTERMSIG(status) if killed else os.WEXITSTATUS(status)


def quoted(line: str) -> str:
    return repr(line if len(line) <= QUOTED_CHARACTERS else line[:QUOTED_CHARACTERS] + "...")


def _waiting(pipe: IO[bytes]) -> str:
    try:
        return os.read(pipe.fileno(), PIPE_BYTES).decode(errors="replace")
    except BlockingIOError:
        return ""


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
    """It prints one number of watts and exits, or a line for each reading."""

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
