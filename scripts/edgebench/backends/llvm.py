"""A device's CPU in LLVM's terms, for the compilers built on it. Nothing here looks at the host."""

from collections.abc import Collection
from typing import NamedTuple

from edgebench.agent.processor import ARM_CORES, CORE_SEPARATOR

BASE_CPUS = {"x86_64": "x86-64", "aarch64": "generic"}

# From the names in /proc/cpuinfo to LLVM's, for the extensions that the kernels gain from.
LLVM_FEATURES = {
    "sse4_2": "sse4.2",
    "avx": "avx",
    "avx2": "avx2",
    "fma": "fma",
    "f16c": "f16c",
    "avx512f": "avx512f",
    "avx512bw": "avx512bw",
    "avx512vl": "avx512vl",
    "avx512dq": "avx512dq",
    "avx512vbmi": "avx512vbmi",
    "avx512_vnni": "avx512vnni",
    "avx_vnni": "avxvnni",
    "asimd": "neon",
    "asimddp": "dotprod",
    "asimdhp": "fullfp16",
    "i8mm": "i8mm",
}
# A core's name switches on all that its design allows, and a chip or its kernel may lack these.
OPTIONAL_ON_ARM = ("dotprod", "fullfp16", "i8mm", "bf16", "sve", "aes", "sha2", "sha3")


class Target(NamedTuple):
    triple: str
    cpu: str
    features: list[str]  # such as "+avx2" and "-sve"


def target_of(arch: str, isa: Collection[str], name: str) -> Target:
    """From those of a device's facts. `arch` is one of `BASE_CPUS`."""
    core = _smallest_core(name)
    present = [feature for flag, feature in LLVM_FEATURES.items() if flag in isa]
    absent = [feature for feature in OPTIONAL_ON_ARM if core and feature not in present]
    features = [*(f"-{each}" for each in absent), *(f"+{each}" for each in present)]
    return Target(f"{arch}-linux-gnu", core or BASE_CPUS[arch], features)


def _smallest_core(name: str) -> str | None:
    """Of an Arm CPU, if all of its cores are known.

    A big core runs what a little one does, and reorders instructions for itself.
    """
    cores = set(name.split(CORE_SEPARATOR))
    known = [each for each in ARM_CORES.values() if each in cores]
    return known[0].lower() if len(known) == len(cores) else None
