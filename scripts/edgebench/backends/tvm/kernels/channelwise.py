"""Kernels in which each channel keeps to itself: depthwise convolution and pooling."""

from abc import abstractmethod
from dataclasses import dataclass
from math import prod

import numpy as np
from tvm import tirx
from tvm.tirx.script import builder as T

from edgebench.backends.tvm.cpu import Cpu
from edgebench.backends.tvm.graph import Array
from edgebench.backends.tvm.kernels import tir
from edgebench.backends.tvm.kernels.kernel import Kernel, Operands
from edgebench.backends.tvm.kernels.tir import Expr

# Independent sums, to hide the latency of each addition.
MAX_VECTORS = 4


@dataclass(frozen=True)
class Channelwise(Kernel):
    """Reduces each window, for a block of channels at a time."""

    @abstractmethod
    def start(self, source_type: str) -> Expr:
        """The scalar that the reduction starts from."""

    @abstractmethod
    def combine(self, total: Expr, values: Expr, weights: list[Expr]) -> Expr: ...

    def combine_padding(self, total: Expr) -> Expr:
        return total

    def emit(self, cpu: Cpu, operands: Operands) -> None:
        window, channels = self.window, operands.output_channels
        width = _block_width(channels, cpu.lanes)
        *rows, columns = (window.batch, *window.output)
        work = window.pixels * channels * prod(window.size)
        with (
            tir.outer_loop(prod(rows), work) as row,
            tir.loops((columns, tir.ceil_div(channels, width))) as (column, block),
        ):
            # The last block overlaps the one before it, rather than run past the end.
            channel = T.bind(tirx.min(block * width, channels - width))
            image, *at = map(T.bind, tir.unravel(row, tuple(rows)))
            total = self._reduce(operands, image, [*at, column], channel, width)
            operands.finish(row * columns + column, channel, total)

    def _reduce(
        self, operands: Operands, image: Expr, at: list[Expr], channel: Expr, width: int
    ) -> Expr:
        window, channels = self.window, operands.output_channels
        start = self.start(tir.element_type(operands.source))
        total = tir.local(width, tir.element_type(start))
        tir.store(total, 0, tir.splat(start, width))
        so_far = tir.load(total, 0, width)
        with tir.loops(window.size) as tap:
            position = window.position(at, tap)
            first = tir.ravel(image, position, window.source) * channels + channel
            index = tir.ravel(0, tap, window.size)
            weights = [tir.load(w, index * channels + channel, width) for w in operands.constants]
            bounds = zip(position, window.source, strict=True)
            with T.If(tirx.all(*(tirx.all(p >= 0, p < extent) for p, extent in bounds))):
                with T.Then():
                    values = tir.load(operands.source, first, width)
                    tir.store(total, 0, self.combine(so_far, values, weights))
                with T.Else():
                    tir.store(total, 0, self.combine_padding(so_far))
        return so_far


def _block_width(channels: int, lanes: int) -> int:
    """A power of two, since LLVM splits any other vector into scalars between iterations."""
    widths = [1 << bits for bits in range(min(channels, MAX_VECTORS * lanes).bit_length())]
    # A block costs about two vectors more than it holds, for its addresses and bounds.
    return min(widths, key=lambda width: tir.ceil_div(channels, width) * (width + 2 * lanes))


@dataclass(frozen=True)
class MaxPool(Channelwise):
    def start(self, source_type: str) -> Expr:
        lowest = -np.inf if source_type == "float32" else np.iinfo(source_type).min
        return tirx.const(lowest, source_type)

    def combine(self, total: Expr, values: Expr, weights: list[Expr]) -> Expr:
        return tirx.max(total, values)

    def combine_padding(self, total: Expr) -> Expr:
        if self.fill is None:
            return total
        return tirx.max(total, tirx.const(self.fill, tir.element_type(total)))


@dataclass(frozen=True)
class SumPool(Channelwise):
    """Integers are summed less their zero point, so the padding adds nothing."""

    def start(self, source_type: str) -> Expr:
        return tirx.const(0, "float32" if source_type == "float32" else "int32")

    def combine(self, total: Expr, values: Expr, weights: list[Expr]) -> Expr:
        return total + self._centred(values, tir.element_type(total))

    def _centred(self, values: Expr, dtype: str) -> Expr:
        wide = tir.cast(values, dtype)
        return wide - tirx.const(self.fill, dtype) if self.fill else wide


@dataclass(frozen=True)
class Depthwise(SumPool):
    weights: Array  # In ONNX's order: channel, 1, then the taps.

    @property
    def macs(self) -> int:
        return self.window.pixels * self.weights.size

    def constants(self, cpu: Cpu, source_type: str) -> list[Array]:
        return [self.weights.reshape(len(self.weights), -1).T]

    def combine(self, total: Expr, values: Expr, weights: list[Expr]) -> Expr:
        dtype = tir.element_type(total)
        return total + self._centred(values, dtype) * tir.cast(weights[0], dtype)
