"""What a device's TensorRT and GPU can do, from its facts and the backend's options."""

import re
from dataclasses import dataclass

from edgebench.api.backend import Options, TargetFacts
from edgebench.api.precision import FP32, INT8, Precision

OLDEST = (7, 1)
LAST_BEFORE_DLA_LEFT, DLA_IS_BACK = (10, 7), (11, 4, 1)
XAVIER, ORIN = 72, 87  # compute capabilities
VOLTA, AMPERE = 70, 80
PASCAL_WITH_INT8 = 61


@dataclass(frozen=True)
class Target:
    facts: TargetFacts
    options: Options

    @property
    def release(self) -> str:
        return self.facts.get("runtimes.tensorrt") or ""

    @property
    def version(self) -> tuple[int, ...]:
        """Empty if the device's Python has no TensorRT that tells it."""
        return tuple(map(int, re.findall(r"\d+", self.release)[:3]))

    @property
    def on_dla(self) -> bool:
        return "dla_core" in self.options

    @property
    def is_strongly_typed(self) -> bool:
        """The graph's own types set the precision, and there are no flags for it."""
        return self.version >= (11,)

    @property
    def takes_qdq(self) -> bool:
        return self.is_strongly_typed or (self.version >= (8,) and not self.on_dla)

    def unsupported_reason(self, precision: Precision) -> str | None:
        gpu = self.facts.get("gpu")
        if not gpu:
            return "TensorRT needs an NVIDIA GPU, and CUDA's driver offers this user none there"
        if self.version and self.version < OLDEST:
            return f"TensorRT {self.release} is older than 7.1"
        if self.on_dla and (cause := self._against_dla(precision)):
            return cause
        named = f"the GPU, {gpu['name']} (sm_{gpu['sm']}),"
        if precision == INT8 and gpu["sm"] < VOLTA and gpu["sm"] != PASCAL_WITH_INT8:
            return f"{named} has no INT8 arithmetic"
        if self.options.get("sparsity", "disable") != "disable":
            if gpu["sm"] < AMPERE:
                return f"{named} has no sparse arithmetic"
            if self.version and self.version < (8,):
                return f"TensorRT {self.release} has no sparsity, which came with 8.0"
        return None

    def _against_dla(self, precision: Precision) -> str | None:
        """Only the builder can tell an Orin Nano, which has none, from an Orin NX."""
        gpu = self.facts["gpu"]
        if gpu["sm"] not in (XAVIER, ORIN):
            return f"the device, with {gpu['name']}, has no DLA: only Xavier and Orin have one"
        if self.version[:2] > LAST_BEFORE_DLA_LEFT and self.version < DLA_IS_BACK:
            return f"TensorRT {self.release} cannot use the DLA: take up to 10.7, or from 11.4.1"
        if self.options["dla_core"] and self.version and self.version < (7, 2):
            return f"TensorRT {self.release}'s Python API can run only on DLA core 0"
        return "the DLA has no FP32, only FP16 and INT8" if precision == FP32 else None
