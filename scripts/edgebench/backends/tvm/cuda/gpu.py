"""What the compiler needs to know about the device's GPU."""

from dataclasses import dataclass
from typing import Any, Self

from edgebench.api.backend import TargetFacts
from edgebench.errors import Unsupported

# Every GPU that CUDA 11.8 supports has this much.
MAX_THREADS = 1024
SHARED_BYTES = 48 * 1024
WARP = 32


@dataclass(frozen=True)
class Gpu:
    sm: int
    multiprocessors: int

    @classmethod
    def from_facts(cls, facts: TargetFacts) -> Self:
        if not facts.get("gpu"):
            raise Unsupported("the device has no NVIDIA GPU that CUDA's driver offers")
        return cls(facts["gpu"]["sm"], facts["gpu"]["multiprocessors"])

    @property
    def has_dp4a(self) -> bool:
        return self.sm >= 61

    @property
    def cuda_target(self) -> dict[str, Any]:
        return {
            "kind": "cuda",
            "arch": f"sm_{self.sm}",
            "max_num_threads": MAX_THREADS,
            "max_threads_per_block": MAX_THREADS,
            "max_shared_memory_per_block": SHARED_BYTES,
            "thread_warp_size": WARP,
        }
