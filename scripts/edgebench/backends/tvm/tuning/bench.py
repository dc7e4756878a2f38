"""Compiles functions on the host, and has the device time them."""

import math
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tvm
from tvm import tirx

from edgebench.api.backend import RemoteBuilder
from edgebench.backends.tvm.cpu import Cpu
from edgebench.backends.tvm.device import trials
from edgebench.backends.tvm.kernels.tir import keeping_locals
from edgebench.backends.tvm.linker import Linker
from edgebench.backends.tvm.runtime import LIBRARY
from edgebench.errors import Failed, Transient

SEARCHING_ROUNDS, CONFIRMING_ROUNDS = 5, 25
# A winner must be this much faster in a second, longer race: the best of many is partly luck.
LEAST_GAIN = 1.03
FINALISTS = 3


@dataclass
class Bench:
    device: RemoteBuilder
    cpu: Cpu
    linker: Linker
    threads: int = 0  # known after the first measurement

    def seconds(self, functions: list[tirx.PrimFunc]) -> list[float]:
        return self._measure(functions, SEARCHING_ROUNDS, are_rivals=False) if functions else []

    def race(
        self, default: tirx.PrimFunc, rivals: list[tirx.PrimFunc], rounds: int = SEARCHING_ROUNDS
    ) -> list[float]:
        """Each rival's time over the default's; infinite if it does not compile, or crashes."""
        try:
            own, *others = self._measure([default, *rivals], rounds, are_rivals=True)
        except Transient:
            raise
        except (Failed, tvm.error.InternalError) as error:
            if len(rivals) > 1:
                return [self.race(default, [each], rounds)[0] for each in rivals]
            print(f"a trial failed: {error}")
            return [math.inf]
        return [each / own for each in others]

    def may_win(self, ratio: float) -> bool:
        return ratio * LEAST_GAIN < 1

    def confirm(
        self, default: tirx.PrimFunc, finalists: list[tirx.PrimFunc]
    ) -> tuple[int, float] | None:
        """The position of the winner and its time over the default's, if any beats the default."""
        if not finalists:
            return None
        ratios = self.race(default, finalists, CONFIRMING_ROUNDS)
        best = min(ratios)
        return (ratios.index(best), best) if self.may_win(best) else None

    def _measure(
        self, functions: list[tirx.PrimFunc], rounds: int, are_rivals: bool
    ) -> list[float]:
        named = {f"trial{number}": each for number, each in enumerate(functions)}
        module = tvm.IRModule(
            {name: each.with_attr("global_symbol", name) for name, each in named.items()}
        )
        with tempfile.TemporaryDirectory() as folder, keeping_locals():
            built = tirx.build(module, tvm.target.Target(self.cpu.llvm_target))
            built.export_library(str(Path(folder, LIBRARY)), fcompile=self.linker.link)
            found = self.device.measure(
                f"{trials.__name__}:{trials.time_functions.__name__}",
                sent=self.device.send(Path(folder)),
                signatures=[*map(signature_of, functions)],
                rounds=rounds,
                are_rivals=are_rivals,
            )
        self.threads = found["threads"]
        return found["seconds"]


def signature_of(function: tirx.PrimFunc) -> list[tuple[list[int], Any]]:
    return [([*map(int, each.shape)], str(each.dtype)) for each in function.params]
