"""A program that prints readings. It stays in our process group, and so dies with the session."""

import os
import subprocess
import time
from contextlib import suppress
from typing import IO, List

from edgebench.agent import processes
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
        self._heard = time.monotonic()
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
            self._heard = time.monotonic()
        elif not self.ended and time.monotonic() - self._heard > SILENCE_S:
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
