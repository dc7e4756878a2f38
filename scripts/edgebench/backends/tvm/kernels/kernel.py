"""What every kernel provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from edgebench.backends.tvm.cpu import Cpu
from edgebench.backends.tvm.graph import Array
from edgebench.backends.tvm.kernels.tir import Buffer, Expr
from edgebench.backends.tvm.kernels.window import Window


@dataclass(frozen=True)
class Operands:
    source: Buffer
    constants: list[Buffer]
    output_channels: int
    # Takes a pixel, a first channel and the vector of results there; applies the epilogue; stores.
    finish: Callable[[Expr, Expr, Expr], None]


@dataclass(frozen=True)
class Kernel(ABC):
    window: Window
    fill: float | None  # What lies outside the source: the zero point, if it is quantized.

    @property
    def macs(self) -> int:
        """The multiply-accumulates that count, without those that only fill up a vector."""
        return 0

    def constants(self, cpu: Cpu, source_type: str) -> list[Array]:
        """The weights, packed in the order in which the kernel reads them."""
        return []

    @abstractmethod
    def emit(self, cpu: Cpu, operands: Operands) -> None:
        """Writes the kernel's loops into the function being built."""
