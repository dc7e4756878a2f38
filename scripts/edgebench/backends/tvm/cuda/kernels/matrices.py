"""A convolution as a product of two matrices of words, of which the first is never stored.

That one has a row for each output pixel, with the inputs under its window. The second has a column
for each output channel of a group.
"""

from dataclasses import dataclass
from math import prod

import numpy as np
from tvm import tirx
from tvm.backend.cuda.op import cuda_func_call
from tvm.tirx.script import builder as T

from edgebench.backends.tvm.cuda.gpu import Gpu
from edgebench.backends.tvm.cuda.kernels.threads import Operands, registers
from edgebench.backends.tvm.graph import Array
from edgebench.backends.tvm.kernels import tir
from edgebench.backends.tvm.kernels.convolution import Convolution
from edgebench.backends.tvm.kernels.tir import Expr, ceil_div, when


@dataclass(frozen=True)
class Product:
    """The multiply-accumulate of two words of 32 bits, whatever they hold: here one value each."""

    word: str
    total: str  # The type of the whole sum. Short runs of it are summed in `word`.

    depth = 1  # How many values, of consecutive channels, a word holds.
    lanes = 1  # How many of `word` make a word.
    input_offset = 0  # What `inputs` adds to each value.

    @property
    def zero(self) -> Expr:
        return tir.splat(tirx.const(0, self.word), self.lanes)

    def inputs(self, values: Expr) -> Expr:
        return self.weights(values)

    def weights(self, values: Expr) -> Expr:
        return tir.cast(values, self.word)

    def accumulate(self, run: Expr, inputs: Expr, weights: Expr) -> Expr:
        return run + inputs * weights

    def widened(self, run: Expr) -> Expr:
        return run


class HalfPairs(Product):
    """Two FP16 products at once. A whole sum in 11 bits would lose its small terms."""

    depth = lanes = 2

    def accumulate(self, run: Expr, inputs: Expr, weights: Expr) -> Expr:
        # TVM would take a plain call apart, into one for each lane.
        operands = inputs, weights, run
        return cuda_func_call("__hfma2", *operands, source_code="", return_type="float16x2")

    def widened(self, run: Expr) -> Expr:
        low, high = (
            tirx.call_pure_extern("float32", f"__{half}2float", run) for half in ("low", "high")
        )
        return low + high


class SignedBytes(Product):
    """Four INT8 products at once."""

    depth = 4

    def weights(self, values: Expr) -> Expr:
        return tirx.reinterpret("int32", values)

    def accumulate(self, run: Expr, inputs: Expr, weights: Expr) -> Expr:
        return tirx.call_pure_extern("int32", "__dp4a", inputs, weights, run)


class UnsignedBytes(SignedBytes):
    """`__dp4a` wants both sides signed; flipping an input's top bit subtracts 128 from it."""

    input_offset = -128

    def inputs(self, values: Expr) -> Expr:
        return self.weights(values) ^ tirx.const(0x80808080 - 2**32, "int32")


def choose_product(gpu: Gpu, source_type: str, weights: Array) -> Product:
    if source_type == "float32":
        return Product("float32", "float32")
    if source_type == "float16":
        return HalfPairs("float16", "float32")
    if not gpu.has_dp4a or weights.dtype != "int8":  # Those with a zero point take 9 bits.
        return Product("int32", "int32")
    return (UnsignedBytes if source_type == "uint8" else SignedBytes)("int32", "int32")


@dataclass(frozen=True)
class Matrices:
    kernel: Convolution
    product: Product

    @property
    def rows(self) -> int:
        return self.kernel.window.pixels

    @property
    def columns(self) -> int:
        return len(self.kernel.weights) // self.kernel.groups

    @property
    def step(self) -> int:
        """How many words of a sum are taken at a time."""
        return 16 if self._words > 24 else 8

    @property
    def steps(self) -> int:
        return ceil_div(self._words, self.step)

    @property
    def _channels(self) -> int:
        return int(self.kernel.weights.shape[1])

    @property
    def _tap_words(self) -> int:
        return ceil_div(self._channels, self.product.depth)

    @property
    def _words(self) -> int:
        return prod(self.kernel.window.size) * self._tap_words

    def constants(self, source_type: str) -> list[Array]:
        """Zeros fill up the last word of each tap, and the last step."""
        kernel, depth = self.kernel, self.product.depth
        by_tap = kernel.weights.reshape(len(kernel.weights), self._channels, -1).swapaxes(1, 2)
        weights: Array = np.pad(by_tap, [(0, 0), (0, 0), (0, -self._channels % depth)])
        weights = weights.reshape(kernel.groups, self.columns, self._words, depth)
        weights = np.pad(weights, [(0, 0), (0, 0), (0, -self._words % self.step), (0, 0)])
        packed = weights.swapaxes(1, 2)  # Group, word, column, depth.
        if packed.dtype.kind == "f":
            return [packed.astype(source_type)]
        # What the inputs' zero point adds to each sum is taken off at the end.
        zero_point = int(kernel.fill or 0) + self.product.input_offset
        return [packed, -zero_point * weights.sum(axis=(2, 3), dtype="int32")]

    def inputs(self, operands: Operands, group: Expr, row: Expr, word: Expr) -> Expr:
        window, layout, depth = self.kernel.window, operands.layout, self.product.depth
        image, *at = tir.unravel(row, (window.batch, *window.output))
        *tap, part = tir.unravel(word, (*window.size, self._tap_words))
        position = window.position(at, tap)
        fill = tirx.const(self.kernel.fill, tir.element_type(operands.source))
        values = registers(1, tir.splat(fill, depth))
        # A row or a word past the end wraps around: it is not stored, or meets a weight of zero.
        with when(layout.contains(position) if window.is_padded else tirx.const(True)):
            first = group * self._channels + part * depth
            if self._channels % depth == 0 and not layout.channels_first:
                index = layout.index(image, position, first)
                tir.store(values, 0, tir.load(operands.source, index, depth))
            else:
                with T.unroll(depth) as lane, when(part * depth + lane < self._channels):
                    index = layout.index(image, position, first + lane)
                    tir.store(values, lane, operands.source[index])
        return self.product.inputs(tir.load(values, 0, depth))

    def weights(self, operands: Operands, group: Expr, word: Expr, column: Expr) -> Expr:
        depth, line = self.product.depth, group * self.steps * self.step + word
        index = line * self.columns + tirx.min(column, self.columns - 1)
        return self.product.weights(tir.load(operands.constants[0], index * depth, depth))

    def finish(self, operands: Operands, group: Expr, row: Expr, column: Expr, total: Expr) -> None:
        channel = group * self.columns + column
        for correction in operands.constants[1:]:
            total += correction[channel]
        operands.finish(row, channel, total)
