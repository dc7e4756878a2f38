"""Other processes, as /proc shows them."""

import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import List, NamedTuple, Optional

from edgebench.agent import sysfs


class Status(NamedTuple):
    running: bool  # this and `cpu` are of the main thread
    cpu: int
    parent: int
    cpu_s: float  # with that of the children that it has waited for


def status(pid: int) -> Optional[Status]:
    # The fields of proc(5) from the third on; the name before them may hold any character.
    fields = sysfs.text(Path(f"/proc/{pid}/stat")).rpartition(")")[2].split()
    if not fields:
        return None
    cpu_s = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
    return Status(fields[0] == "R", int(fields[36]), int(fields[1]), cpu_s)


def family_cpu_seconds(pid: int) -> float:
    return sum(each.cpu_s for each in map(status, _family(pid)) if each)


def kill_family(pid: int) -> None:
    """It shares our process group, so its members are found one by one: stopped, none can fork."""
    stopped: List[int] = []
    while True:
        found = [m for m in _family(pid) if m not in stopped and _signal(m, signal.SIGSTOP)]
        if not found:
            break
        stopped += found
    for member in stopped:
        _signal(member, signal.SIGKILL)


def _family(pid: int) -> List[int]:
    pids = [int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdigit()]
    parents = {each: found.parent for each, found in zip(pids, map(status, pids)) if found}
    family = [pid]
    for member in family:  # grows as it is read
        family += [child for child, parent in parents.items() if parent == member]
    return family


def _signal(pid: int, number: int) -> bool:
    with suppress(ProcessLookupError, PermissionError):  # it ended, or sudo started it
        os.kill(pid, number)
        return True
    return False
