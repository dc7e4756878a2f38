"""What the compiler needs to know about the device's CPU. Nothing here looks at the host."""

from dataclasses import dataclass
from typing import Any

from edgebench.errors import Unsupported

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
    "avx512_vnni": "avx512vnni",
    "avx_vnni": "avxvnni",
    "asimd": "neon",
    "asimddp": "dotprod",
}


@dataclass(frozen=True)
class Cpu:
    arch: str
    isa: frozenset[str]

    @classmethod
    def from_facts(cls, facts: dict[str, Any]) -> "Cpu":
        if facts["arch"] not in BASE_CPUS:
            raise Unsupported(f"The TVM backend targets x86_64 and aarch64, not {facts['arch']}.")
        return cls(facts["arch"], frozenset(facts["isa"]))

    @property
    def lanes(self) -> int:
        """How many 32-bit values a vector register holds."""
        if "avx512bw" in self.isa:
            return 16
        return 8 if "avx" in self.isa or "avx2" in self.isa else 4

    @property
    def registers(self) -> int:
        return 32 if self.arch == "aarch64" or self.lanes == 16 else 16

    @property
    def llvm_target(self) -> dict[str, Any]:
        return {
            "kind": "llvm",
            "mtriple": f"{self.arch}-linux-gnu",
            "mcpu": BASE_CPUS[self.arch],
            "mattr": [f"+{name}" for flag, name in LLVM_FEATURES.items() if flag in self.isa],
        }
