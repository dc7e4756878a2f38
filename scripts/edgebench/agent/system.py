"""What Linux tells about this process and the machine."""

import math
import os
import re
from pathlib import Path
from typing import Dict, Iterator, List, Optional

CGROUPS = Path("/sys/fs/cgroup")
STAT = Path("/proc/stat")
CPU_TICKS = re.compile(rb"\ncpu(\d+) (.*)")


def read_fields(path: str) -> Dict[str, str]:
    """The `name: value` lines of a file under /proc; of repeated names, the first."""
    fields: Dict[str, str] = {}
    for line in Path(path).read_text().splitlines():
        name, _, value = line.partition(":")
        fields.setdefault(name.strip(), value.strip())
    return fields


def memory_field_mb(path: str, name: str) -> float:
    return int(read_fields(path)[name].split()[0]) * 1024 / 1e6


def peak_memory_mb() -> float:
    # Not getrusage: its maximum carries over from the parent through fork and exec.
    return memory_field_mb("/proc/self/status", "VmHWM")


def usable_memory_mb() -> float:
    """What new processes can take, within the container's limit."""
    limits = [memory_field_mb("/proc/meminfo", "MemAvailable")]
    for folder in _own_cgroups("memory"):
        limit = _numbers(folder / "memory.max") or _numbers(folder / "memory.limit_in_bytes")
        if limit:
            limits.append(limit[0] / 1e6)
    return min(limits)


def usable_cores() -> int:
    """CPUs in the affinity mask, or fewer under a container's quota."""
    cores = len(os.sched_getaffinity(0))
    for folder in _own_cgroups("cpu"):
        quota = cpu_quota(folder)
        if quota:
            cores = min(cores, max(1, math.floor(quota)))
    return cores


def cpu_quota(cgroup: Path) -> Optional[float]:
    """The quota in cores of a cgroup of either version."""
    numbers = _numbers(cgroup / "cpu.max") or (
        _numbers(cgroup / "cpu.cfs_quota_us") + _numbers(cgroup / "cpu.cfs_period_us")
    )
    return numbers[0] / numbers[1] if len(numbers) == 2 else None


def busy_cpu_seconds() -> float:
    """Time that the CPUs in our affinity mask have worked, or lost to other guests, since boot."""
    ours, ticks = os.sched_getaffinity(0), 0
    for number, counts in CPU_TICKS.findall(STAT.read_bytes()):
        if int(number) in ours:
            user, nice, system, _idle, _iowait, irq, softirq, steal = map(int, counts.split()[:8])
            ticks += user + nice + system + irq + softirq + steal
    return ticks / os.sysconf("SC_CLK_TCK")


def _own_cgroups(controller: str) -> Iterator[Path]:
    """This process's cgroup folders and their parents, any of which may set a limit."""
    listing = Path("/proc/self/cgroup")
    for line in listing.read_text().splitlines() if listing.exists() else []:
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            yield from (CGROUPS / controllers / folder for folder in [own, *own.parents])


def _numbers(path: Path) -> List[int]:
    """The numbers in a cgroup file; "max" and -1, which mean no limit, are left out."""
    try:
        return [int(word) for word in path.read_text().split() if word.isdigit()]
    except OSError:
        return []
