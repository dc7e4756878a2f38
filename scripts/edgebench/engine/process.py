"""Child processes that end on time and never outlive their parent."""

import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO

from edgebench.agent.channel import GUARD

TICK_S = 0.2


def run_guarded(
    command: Sequence[str],
    log: IO[bytes] | None,
    time_limit_s: float,
    environment: dict[str, str] | None = None,
    inherited: Sequence[int] = (),
    is_waiting: Callable[[], bool] = lambda: False,
) -> int:
    """Return the command's exit status, or raise `subprocess.TimeoutExpired`.

    Whatever compilers or runners it started are killed with it. Time spent waiting does not count.
    """
    with subprocess.Popen(GUARD, stdin=subprocess.PIPE, process_group=0) as guard:
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=environment,
            pass_fds=inherited,
            process_group=guard.pid,
        )
        left_s = time_limit_s
        while left_s > 0:
            start = time.monotonic()
            with suppress(subprocess.TimeoutExpired):
                return child.wait(min(TICK_S, left_s))
            if not is_waiting():
                left_s -= time.monotonic() - start
        child.kill()
        child.wait()
        raise subprocess.TimeoutExpired(command, time_limit_s)
