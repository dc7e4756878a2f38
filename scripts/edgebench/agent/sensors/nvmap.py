"""Memory that a Jetson's driver has taken from the shared RAM for the GPU and other engines."""

import re
from typing import Optional

from edgebench.agent.boards.files import board_path
from edgebench.agent.sensors import files

CLIENT = re.compile(r" (\d+) +(\d+)K$", re.M)
IN_USE = re.compile(r"^NvMapMemUsed: +(\d+) kB", re.M)


class Nvmap:
    """To be made before the worker starts."""

    def __init__(self) -> None:
        self._before_kb = _in_use_kb()
        self.source: Optional[str] = None
        if _clients():
            self.source = "what nvmap lists for the process"
        elif self._before_kb is not None:
            self.source = "the rise of NvMapMemUsed since before the process started"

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
    table = files.text(board_path("/sys/kernel/debug/nvmap/iovmm/clients"))
    return table if table.split()[:4] == ["CLIENT", "PROCESS", "PID", "SIZE"] else ""


def _in_use_kb() -> Optional[int]:
    match = IN_USE.search(files.text(board_path("/proc/meminfo")))
    return int(match.group(1)) if match else None
