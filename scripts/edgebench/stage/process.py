"""Child processes that end on time and never outlive their parent."""

import subprocess
from collections.abc import Sequence
from typing import IO

# Waits for its input to close, which even `kill -9` of the parent brings about, then kills its
# process group: the child, and whatever compilers or runners the child started.
GUARD = ["sh", "-c", "read line; kill -9 0"]


def run_guarded(
    command: Sequence[str],
    log: IO[bytes] | None,
    time_limit_s: float,
    environment: dict[str, str] | None = None,
) -> int:
    """Return the command's exit status, or raise `subprocess.TimeoutExpired`."""
    with subprocess.Popen(GUARD, stdin=subprocess.PIPE, process_group=0) as guard:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=environment,
            timeout=time_limit_s,
            process_group=guard.pid,
            check=False,
        ).returncode
