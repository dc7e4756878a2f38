"""A board's kinds of core, online or not, and the instruction sets that all of them have."""

import re
from typing import List, Set, Tuple

from edgebench.agent.boards.files import board_path, compatible, read
from edgebench.agent.processor import ARM_CORES, cpu_name

# Only the features that recipes and compilers act on: a microcode update changes others.
INSTRUCTION_SETS = {
    *("sse4_2", "avx", "avx2", "fma", "f16c", "avx_vnni", "amx_int8"),
    *("avx512f", "avx512bw", "avx512vl", "avx512dq", "avx512vbmi"),
    *("avx512_vnni", "avx512_bf16", "avx512_fp16"),
    *("asimd", "asimddp", "asimdhp", "i8mm", "bf16", "sve"),
}
# As words of their names in the device tree. Most of a TX2's power modes take Denver offline.
TREE_WORDS = {core: name.lower() for core, name in ARM_CORES.items()}
TREE_WORDS["0x4e", "0x003"] = "denver"


def name() -> str:
    cpuinfo = _cpuinfo()
    return cpu_name(cpuinfo, _offline_kinds(re.findall(r"^processor\s*: (\d+)", cpuinfo, re.M)))


def instruction_sets() -> List[str]:
    each = re.findall(r"^(?:flags|Features)\s*: (.*)", _cpuinfo(), re.M)
    return sorted(INSTRUCTION_SETS.intersection(*map(str.split, each))) if each else []


def _cpuinfo() -> str:
    return read(board_path("/proc/cpuinfo")) or ""


def _offline_kinds(online: List[str]) -> Set[Tuple[str, str]]:
    """/proc/cpuinfo leaves them out. The device tree has all cores, if by less exact names."""
    names = {
        folder.name[len("cpu") :]: "".join(compatible(folder / "of_node")[:1])
        for folder in board_path("/sys/devices/system/cpu").glob("cpu[0-9]*")
    }
    unseen = set(names.values()) - {names.get(number) for number in online}
    return {
        core
        for core, word in TREE_WORDS.items()
        if any(re.search(rf"\b{word}\b", name) for name in unseen)
    }
