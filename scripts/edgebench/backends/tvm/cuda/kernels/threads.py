"""What a GPU schedule is given, and shorthands for writing its block of threads."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from typing import TypeVar

from tvm import tirx
from tvm.tirx.script import builder as T

from edgebench.backends.tvm.graph import Shape
from edgebench.backends.tvm.kernels import tir
from edgebench.backends.tvm.kernels.tir import Buffer, Expr, when

THREADS = 256

Item = TypeVar("Item")


@dataclass(frozen=True)
class Layout:
    """Where a tensor keeps its elements."""

    size: Shape
    channels: int
    channels_first: bool

    def in_memory_order(self, spatial: Sequence[Item], channel: Item) -> tuple[Item, ...]:
        return (channel, *spatial) if self.channels_first else (*spatial, channel)

    def index(self, image: Expr, position: Sequence[Expr], channel: Expr) -> Expr:
        shape = self.in_memory_order(self.size, self.channels)
        return tir.ravel(image, list(self.in_memory_order(position, channel)), shape)

    def index_of_pixel(self, pixel: Expr, channel: Expr) -> Expr:
        if not self.channels_first:
            return pixel * self.channels + channel
        plane = prod(self.size)
        return (pixel // plane * self.channels + channel) * plane + pixel % plane

    def locate(self, index: Expr) -> tuple[list[Expr], Expr]:
        """The position and the channel of an element of the first image."""
        axes = tir.unravel(index, self.in_memory_order(self.size, self.channels))
        return (axes[1:], axes[0]) if self.channels_first else (axes[:-1], axes[-1])

    def contains(self, position: Sequence[Expr]) -> Expr:
        bounds = zip(position, self.size, strict=True)
        return tirx.all(*(tirx.all(at >= 0, at < extent) for at, extent in bounds))

    @property
    def elements(self) -> int:
        return prod(self.size) * self.channels


@dataclass(frozen=True)
class Operands:
    source: Buffer
    layout: Layout  # of the source
    constants: list[Buffer]
    # Takes a pixel, a channel and the result there; applies the epilogue; stores.
    finish: Callable[[Expr, Expr, Expr], None]


@contextmanager
def launch(blocks: int, threads: int) -> Iterator[tuple[Expr, Expr]]:
    with (
        T.launch_thread("blockIdx.x", blocks) as block,
        T.launch_thread("threadIdx.x", threads) as thread,
    ):
        yield block, thread


def shared(size: int, dtype: str) -> Buffer:
    return T.alloc_buffer((size,), dtype, scope="shared")


def barrier() -> None:
    T.evaluate(tirx.op.tvm_storage_sync("shared"))


@contextmanager
def shared_out(count: int, thread: Expr, threads: int) -> Iterator[Expr]:
    """Each number below `count` in one thread, and neighbours in neighbouring threads."""
    with T.serial(tir.ceil_div(count, threads)) as turn, when(turn * threads + thread < count):
        yield T.bind(turn * threads + thread)


def registers(count: int, value: Expr) -> Buffer:
    """That many copies of a scalar or a vector."""
    lanes = value.ty.dtype.lanes
    buffer = tir.local(count * lanes, tir.element_type(value))
    with T.unroll(count) as index:
        tir.store(buffer, index * lanes, value)
    return buffer


def sum_in_slices(
    sums: int,
    terms: int,
    term: Callable[[Expr, Expr], Expr],
    finish: Callable[[Expr, Expr], None],
    dtype: str,
    slices: int,
    slices_adjoin: bool = False,
) -> None:
    """For a few long sums: several threads share each, and meet in shared memory."""
    width = THREADS // slices
    with launch(tir.ceil_div(sums, width), THREADS) as (block, thread):
        parts = shared(THREADS, dtype)
        lane, part = thread % width, thread // width
        if slices_adjoin:
            lane, part = thread // slices, thread % slices
        index = T.bind(tirx.min(block * width + lane, sums - 1))
        total = registers(1, tirx.const(0, dtype))
        with shared_out(terms, part, slices) as number:
            value = term(index, number)
            tir.store(total, 0, total[0] + value)
        tir.store(parts, part * width + lane, total[0])
        barrier()
        with when(part == 0, block * width + lane < sums):
            with T.unroll(slices - 1) as other:
                tir.store(total, 0, total[0] + parts[(other + 1) * width + lane])
            finish(index, total[0])
