"""Convolutions and dense layers, as products of matrices."""

from dataclasses import dataclass

from tvm import tirx
from tvm.tirx.script import builder as T

from edgebench.backends.tvm.cuda.gpu import Gpu
from edgebench.backends.tvm.cuda.kernels import threads
from edgebench.backends.tvm.cuda.kernels.matrices import Matrices
from edgebench.backends.tvm.cuda.kernels.threads import Operands, barrier, registers
from edgebench.backends.tvm.kernels import tir
from edgebench.backends.tvm.kernels.tir import Buffer, Expr, ceil_div, when

# A side of a block's tile, and how much of it each thread holds in registers.
PER_THREAD = {128: 8, 64: 4, 32: 4, 16: 2}
# With fewer threads than this, a multiprocessor waits for memory.
BUSY_THREADS = 256
# In multiply-accumulates, roughly: reading a word of shared memory, and filling one.
READ_COST, FILL_COST = 1, 12

# Up to this many rows, each weight is read so seldom that a tile would not pay.
FEW_ROWS = 4
SLICES = 8
# Added to each line of inputs in shared memory, to spread a row's words over the banks.
SKEW = 4
WIDEST_LOAD = 4


@dataclass(frozen=True)
class Tile:
    """The part of the product that a block of threads computes."""

    rows: int  # Pixels.
    columns: int  # Output channels.

    @property
    def thread_rows(self) -> int:
        return PER_THREAD[self.rows]

    @property
    def thread_columns(self) -> int:
        return PER_THREAD[self.columns]

    @property
    def threads(self) -> int:
        return self.rows // self.thread_rows * self.columns // self.thread_columns


def choose_tile(gpu: Gpu, rows: int, columns: int, groups: int) -> Tile:
    """Large tiles read less memory; small ones waste less at the edges, and fill the GPU."""

    def cost(tile: Tile) -> float:
        blocks = groups * ceil_div(rows, tile.rows) * ceil_div(columns, tile.columns)
        reads = tile.threads * (tile.thread_rows + tile.thread_columns)
        work = tile.rows * tile.columns + READ_COST * reads + FILL_COST * (tile.rows + tile.columns)
        return work * max(ceil_div(blocks, gpu.multiprocessors), BUSY_THREADS / tile.threads)

    return min((Tile(height, width) for height in PER_THREAD for width in (64, 32, 16)), key=cost)


def emit_few_rows(matrices: Matrices, operands: Operands) -> None:
    product, shape = matrices.product, (matrices.rows, matrices.kernel.groups, matrices.columns)

    def term(index: Expr, step: Expr) -> Expr:
        row, group, column = tir.unravel(index, shape)
        run = registers(1, product.zero)
        so_far = tir.load(run, 0, product.lanes)
        with T.serial(matrices.step) as offset:
            word = step * matrices.step + offset
            inputs = matrices.inputs(operands, group, row, word)
            weights = matrices.weights(operands, group, word, column)
            tir.store(run, 0, product.accumulate(so_far, inputs, weights))
        return product.widened(so_far)

    def finish(index: Expr, total: Expr) -> None:
        row, group, column = tir.unravel(index, shape)
        matrices.finish(operands, group, row, column, total)

    sums = matrices.rows * len(matrices.kernel.weights)
    threads.sum_in_slices(sums, matrices.steps, term, finish, product.total, SLICES)


def emit_tiled(matrices: Matrices, tile: Tile, prefetches: bool, operands: Operands) -> None:
    across, down = ceil_div(matrices.columns, tile.columns), ceil_div(matrices.rows, tile.rows)
    grid = (matrices.kernel.groups, down, across)
    with threads.launch(grid[0] * down * across, tile.threads) as (number, thread):
        group, row, column = tir.unravel(number, grid)
        corner = row * tile.rows, column * tile.columns
        block = _Block(matrices, tile, operands, thread, group, *corner)
        block.multiply(prefetches)
        block.finish()


@dataclass
class _Block:
    """A step's words go from global memory to registers, to shared memory, and to every thread."""

    matrices: Matrices
    tile: Tile
    operands: Operands
    thread: Expr
    group: Expr
    first_row: Expr
    first_column: Expr

    def __post_init__(self) -> None:
        tile, product, step = self.tile, self.matrices.product, self.matrices.step
        self._lanes, self._line = product.lanes, tile.rows + SKEW
        self._inputs = threads.shared(step * self._line * self._lanes, product.word)
        self._weights = threads.shared(step * tile.columns * self._lanes, product.word)
        self._input_turns = step * tile.rows // tile.threads
        self._weight_turns = step * tile.columns // tile.threads
        self._next_inputs = tir.local(self._input_turns * self._lanes, product.word)
        self._next_weights = tir.local(self._weight_turns * self._lanes, product.word)
        self._sums = tile.thread_rows * tile.thread_columns
        self._totals = registers(self._sums, tirx.const(0, product.total))

    def multiply(self, prefetches: bool) -> None:
        steps = self.matrices.steps
        if prefetches:
            self._fetch(tirx.const(0))
        with T.serial(steps) as step:
            if not prefetches:
                self._fetch(step)
            self._share()
            barrier()
            if prefetches:  # The loads are under way while the threads compute.
                with when(step + 1 < steps):
                    self._fetch(step + 1)
            self._accumulate()
            barrier()

    def finish(self) -> None:
        with T.unroll(self._sums) as index:
            row, column = self._place_of_sum(index)
            row, column = T.bind(self.first_row + row), T.bind(self.first_column + column)
            with when(row < self.matrices.rows, column < self.matrices.columns):
                self.matrices.finish(self.operands, self.group, row, column, self._totals[index])

    def _fetch(self, step: Expr) -> None:
        matrices, shared_by_all = self.matrices, (self.operands, self.group)
        with T.unroll(self._input_turns) as turn:
            word, row = self._place_of_input(turn)
            word += step * matrices.step
            value = matrices.inputs(*shared_by_all, self.first_row + row, word)
            self._put(self._next_inputs, turn, value)
        with T.unroll(self._weight_turns) as turn:
            word, column = tir.unravel(self._slot(turn), (matrices.step, self.tile.columns))
            word += step * matrices.step
            value = matrices.weights(*shared_by_all, word, self.first_column + column)
            self._put(self._next_weights, turn, value)

    def _share(self) -> None:
        with T.unroll(self._input_turns) as turn:
            word, row = self._place_of_input(turn)
            self._put(self._inputs, word * self._line + row, self._get(self._next_inputs, turn))
        with T.unroll(self._weight_turns) as turn:
            self._put(self._weights, self._slot(turn), self._get(self._next_weights, turn))

    def _accumulate(self) -> None:
        product = self.matrices.product
        runs = registers(self._sums, product.zero)
        row, column = self._place_of_sum(0)
        height, width = self.tile.thread_rows, self.tile.thread_columns
        with T.unroll(self.matrices.step) as word:
            inputs = self._strip(self._inputs, word * self._line + row, height)
            weights = self._strip(self._weights, word * self.tile.columns + column, width)
            with T.unroll(self._sums) as index:
                factors = self._get(inputs, index // width), self._get(weights, index % width)
                self._put(runs, index, product.accumulate(self._get(runs, index), *factors))
        with T.unroll(self._sums) as index:
            run = product.widened(self._get(runs, index))
            tir.store(self._totals, index, self._totals[index] + run)

    def _strip(self, words: Buffer, start: Expr, count: int) -> Buffer:
        """Copies words from shared memory to registers, up to 128 bits at a time."""
        strip = tir.local(count * self._lanes, self.matrices.product.word)
        for at in range(0, count, WIDEST_LOAD):
            lanes = min(count, WIDEST_LOAD) * self._lanes
            self._put(strip, at, tir.load(words, (start + at) * self._lanes, lanes))
        return strip

    def _place_of_input(self, turn: Expr) -> list[Expr]:
        """Its word and row. Neighbouring threads read what lies side by side in the source."""
        if self.operands.layout.channels_first:
            return tir.unravel(self._slot(turn), (self.matrices.step, self.tile.rows))
        return tir.unravel(self._slot(turn), (self.tile.rows, self.matrices.step))[::-1]

    def _place_of_sum(self, index: Expr) -> tuple[Expr, Expr]:
        """Its row and column. Neighbouring threads write what lies side by side in the output."""
        height, width = self.tile.thread_rows, self.tile.thread_columns
        down, across = self.tile.rows // height, self.tile.columns // width
        if self.operands.layout.channels_first:
            column, row = tir.unravel(self.thread, (across, down))
        else:
            row, column = tir.unravel(self.thread, (down, across))
        return row * height + index // width, column * width + index % width

    def _slot(self, turn: Expr) -> Expr:
        return turn * self.tile.threads + self.thread

    def _get(self, words: Buffer, index: Expr) -> Expr:
        return tir.load(words, index * self._lanes, self._lanes)

    def _put(self, words: Buffer, index: Expr, word: Expr) -> None:
        tir.store(words, index * self._lanes, word)
