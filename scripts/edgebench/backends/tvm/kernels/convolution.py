"""Direct convolution, a register tile of pixels by output channels at a time.

No loop has a remainder. Where a count does not divide, the last piece overlaps the one before it:
overlapping results are stored twice, and overlapping inputs meet a weight of zero.
"""

from dataclasses import dataclass
from math import prod

import numpy as np
from tvm import tirx
from tvm.tirx.script import builder as T

from edgebench.backends.tvm.cpu import Cpu
from edgebench.backends.tvm.graph import Array, Shape
from edgebench.backends.tvm.kernels import tir
from edgebench.backends.tvm.kernels.dot import Dot, choose_dot
from edgebench.backends.tvm.kernels.kernel import Kernel, Operands
from edgebench.backends.tvm.kernels.tiling import Tile, choose_tile
from edgebench.backends.tvm.kernels.tir import Buffer, Expr, ceil_div

# Every block of weights passes over this many pixels while their inputs are still in the cache.
CHUNK_PIXELS = 96


def weight_offset(weights: Array) -> int | None:
    """A signed byte to take from integer weights, so that they and 0 become signed bytes too.

    It is 0 unless they were stored with a zero point, as in TFLite's uint8 models.
    """
    least, most = max(int(weights.max()) - 127, -127), min(int(weights.min()) + 128, 127)
    return min(max(0, least), most) if least <= most else None


@dataclass(frozen=True)
class Convolution(Kernel):
    """Its window must lie inside the source by the time it is emitted."""

    weights: Array  # In ONNX's order: output channel, input channel, then the taps.
    groups: int

    @property
    def macs(self) -> int:
        return self.window.pixels * self.weights.size

    @property
    def _group_outputs(self) -> int:
        return len(self.weights) // self.groups

    @property
    def _taps(self) -> Shape:
        """The taps that need loops. Those of the last axis join the channels, where they can."""
        *outer, last = self.window.size
        is_contiguous = self.groups == 1 and self.window.dilations[-1] == 1
        return (*outer, 1 if is_contiguous else last)

    @property
    def _run(self) -> int:
        """How many consecutive inputs each of `_taps` reads."""
        return self.weights[0].size // prod(self._taps)

    @property
    def _weight_offset(self) -> int:
        return 0 if self.weights.dtype.kind == "f" else weight_offset(self.weights) or 0

    def _plan(self, cpu: Cpu, source_type: str) -> tuple[Dot, Tile]:
        dot = choose_dot(cpu, source_type, self.weights, self._run)
        vectors = ceil_div(self._group_outputs, cpu.lanes)
        return dot, choose_tile(self.window.pixels, vectors, cpu.registers - dot.scratch_registers)

    def constants(self, cpu: Cpu, source_type: str) -> list[Array]:
        dot, tile = self._plan(cpu, source_type)
        outputs, run = self._group_outputs, self._run
        weights = np.moveaxis(self.weights, 1, -1).reshape(self.groups, outputs, -1, run)
        weights = weights[:, _overlapping_pieces(outputs, tile.vectors * dot.lanes)]
        if repeated := -run % dot.depth:
            weights = np.insert(weights, [run - run % dot.depth] * repeated, 0, axis=-1)
        weights = weights.reshape(*weights.shape[:3], -1, dot.depth)
        packed = weights.swapaxes(2, 3)  # Group, block, step, output channel, depth.
        if dot.accumulator == "float32":
            return [packed]
        # Sums start from what the inputs' zero point would otherwise add to them.
        zero_point = int(self.fill or 0) + dot.input_offset
        narrow = (packed - self._weight_offset).astype("int8")
        return [narrow, -zero_point * weights.sum(axis=(3, 4), dtype="int32")]

    def emit(self, cpu: Cpu, operands: Operands) -> None:
        dot, tile = self._plan(cpu, tir.element_type(operands.source))
        pixels, outputs = self.window.pixels, self._group_outputs
        width = tile.vectors * dot.lanes
        stored, blocks = min(width, outputs), ceil_div(outputs, width)
        tiles, chunks = ceil_div(pixels, tile.pixels), ceil_div(pixels, CHUNK_PIXELS)
        tasks = (chunks, self.groups, blocks)
        with tir.outer_loop(prod(tasks), self.macs // dot.lanes) as task:
            chunk, group, block = map(T.bind, tir.unravel(task, tasks))
            channel = T.bind(group * outputs + tirx.min(block * width, outputs - stored))
            panel = group * blocks + block
            begin, end = _share(tiles, chunks, chunk), _share(tiles, chunks, chunk + 1)
            with T.serial(end - begin) as index:
                first = T.bind(tirx.min((begin + index) * tile.pixels, pixels - tile.pixels))
                sums = tir.local(tile.pixels * width, dot.accumulator)
                with tir.own_function():
                    totals = self._sum_tile(operands, dot, tile, first, group, panel)
                    for (row, at), total in totals.items():
                        tir.store(sums, row * width + at, tir.load(total, 0, dot.lanes))
                with T.serial(tile.pixels) as row:
                    operands.finish(first + row, channel, tir.load(sums, row * width, stored))

    def _sum_tile(
        self, operands: Operands, dot: Dot, tile: Tile, first: Expr, group: Expr, panel: Expr
    ) -> dict[tuple[int, int], Buffer]:
        """A register of sums for each row of the tile and each vector's first channel."""
        weights, *initial = operands.constants
        lanes, depth, run = dot.lanes, dot.depth, self._run
        width, steps = tile.vectors * lanes, ceil_div(run, depth)
        slots = [(row, at) for row in range(tile.pixels) for at in range(0, width, lanes)]
        sums = {slot: tir.local(lanes, dot.accumulator) for slot in slots}
        for (_, at), total in sums.items():
            zero = tir.splat(tirx.const(0, dot.accumulator), lanes)
            tir.store(
                total, 0, tir.load(initial[0], panel * width + at, lanes) if initial else zero
            )

        origins = [T.bind(self._origin(first + row, group)) for row in range(tile.pixels)]
        with tir.loops((*self._taps, steps)) as (*tap, step):
            offset = self._offset(0, [0] * len(tap), tap)
            offset += tirx.min(step * depth, run - depth)
            line = (tir.ravel(panel, tap, self._taps) * steps + step) * width
            columns = {
                at: T.bind(dot.weights(tir.load(weights, (line + at) * depth, lanes * depth)))
                for at in range(0, width, lanes)
            }
            factors = list(columns.items())
            if self._weight_offset:
                rest = tirx.const(self._weight_offset, "int8")
                factors += [(at, dot.weights(tir.splat(rest, lanes * depth))) for at in columns]
            for row, origin in enumerate(origins):
                inputs = T.bind(dot.inputs(tir.load(operands.source, origin + offset, depth)))
                for at, column in factors:
                    total = sums[row, at]
                    tir.store(total, 0, dot.accumulate(tir.load(total, 0, lanes), inputs, column))
        return sums

    def _origin(self, pixel: Expr, group: Expr) -> Expr:
        """The first input that an output pixel reads."""
        image, *at = tir.unravel(pixel, (self.window.batch, *self.window.output))
        return self._offset(image, at, [0] * len(at)) + group * self.weights.shape[1]

    def _offset(self, image: Expr, at: list[Expr], tap: list[Expr]) -> Expr:
        pixel = tir.ravel(image, self.window.position(at, tap), self.window.source)
        return pixel * (self.groups * self.weights.shape[1])


def _overlapping_pieces(total: int, size: int) -> Array:
    """The indices in each piece. When even one piece is too many, the last index repeats."""
    starts = np.minimum(np.arange(0, total, size), max(total - size, 0))
    return np.minimum(starts[:, np.newaxis] + np.arange(size), total - 1)


def _share(total: int, parts: int, part: Expr) -> Expr:
    """Where a part begins, when `total` is spread evenly. The product may exceed 32 bits."""
    return T.bind((part.astype("int64") * total // parts).astype("int32"))
