"""The CPU: its kinds of core, their instruction sets, and the architecture of this Python."""

import platform
import re
import sys
from typing import Iterable, List, Set, Tuple

from edgebench.agent import sysfs
from edgebench.agent.sysfs import board_path, compatible

# By implementer and part number, little cores first. In lower case, these are LLVM's names.
ARM_CORES = {
    ("0x41", "0xd04"): "Cortex-A35",
    ("0x41", "0xd03"): "Cortex-A53",
    ("0x41", "0xd05"): "Cortex-A55",
    ("0x41", "0xd46"): "Cortex-A510",
    ("0x41", "0xd80"): "Cortex-A520",
    ("0x41", "0xd07"): "Cortex-A57",
    ("0x41", "0xd08"): "Cortex-A72",
    ("0x41", "0xd09"): "Cortex-A73",
    ("0x41", "0xd0a"): "Cortex-A75",
    ("0x41", "0xd0b"): "Cortex-A76",
    ("0x41", "0xd0d"): "Cortex-A77",
    ("0x41", "0xd41"): "Cortex-A78",
    ("0x41", "0xd42"): "Cortex-A78AE",
    ("0x41", "0xd4b"): "Cortex-A78C",
    ("0x41", "0xd47"): "Cortex-A710",
    ("0x41", "0xd4d"): "Cortex-A715",
    ("0x41", "0xd81"): "Cortex-A720",
    ("0x41", "0xd87"): "Cortex-A725",
    ("0x41", "0xd44"): "Cortex-X1",
    ("0x41", "0xd48"): "Cortex-X2",
    ("0x41", "0xd4e"): "Cortex-X3",
    ("0x41", "0xd82"): "Cortex-X4",
    ("0x41", "0xd85"): "Cortex-X925",
    ("0x41", "0xd0c"): "Neoverse-N1",
    ("0x41", "0xd49"): "Neoverse-N2",
    ("0x41", "0xd40"): "Neoverse-V1",
    ("0x41", "0xd4f"): "Neoverse-V2",
    ("0x41", "0xd83"): "Neoverse-V3AE",
    ("0x4e", "0x004"): "Carmel",
}
CPUINFO = "/proc/cpuinfo"
CORE_SEPARATOR = " + "
NARROW_ARCHITECTURES = {"aarch64": "armv7l", "x86_64": "i686"}


def cpu_name(cpuinfo: str, offline: Iterable[Tuple[str, str]] = ()) -> str:
    """On Arm, every kind of core: its `model name`, if there is one, is only "ARMv8 Processor"."""

    def values(field: str) -> List[str]:
        return re.findall(r"^{}\s*: (.*\S)".format(field), cpuinfo, re.MULTILINE)

    cores = sorted(set(zip(values("CPU implementer"), values("CPU part"))).union(offline))
    names = [ARM_CORES.get(core) or "implementer {} part {}".format(*core) for core in cores]
    return CORE_SEPARATOR.join(names or values("model name")[:1]) or "unknown"


def architecture() -> str:
    """Not always the kernel's: 32-bit Raspberry Pi OS boots a 64-bit one."""
    machine = platform.machine()
    return machine if sys.maxsize > 2**32 else NARROW_ARCHITECTURES.get(machine, machine)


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


def describe_cpu() -> str:
    cpuinfo = sysfs.text(board_path(CPUINFO))
    return cpu_name(cpuinfo, _offline_kinds(re.findall(r"^processor\s*: (\d+)", cpuinfo, re.M)))


def instruction_sets() -> List[str]:
    each = re.findall(r"^(?:flags|Features)\s*: (.*)", sysfs.text(board_path(CPUINFO)), re.M)
    return sorted(INSTRUCTION_SETS.intersection(*map(str.split, each))) if each else []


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
