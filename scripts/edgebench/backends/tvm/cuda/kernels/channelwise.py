"""Kernels in which each channel keeps to itself: depthwise convolution and pooling."""

from collections.abc import Callable
from dataclasses import replace
from math import prod

import numpy as np
from tvm import tirx
from tvm.tirx.script import builder as T

from edgebench.backends.tvm.cuda.gpu import SHARED_BYTES, WARP
from edgebench.backends.tvm.cuda.kernels import threads
from edgebench.backends.tvm.cuda.kernels.threads import THREADS, Layout, Operands, registers
from edgebench.backends.tvm.graph import FLOATS
from edgebench.backends.tvm.kernels import tir
from edgebench.backends.tvm.kernels.channelwise import Channelwise, MaxPool, SumPool
from edgebench.backends.tvm.kernels.kernel import Window
from edgebench.backends.tvm.kernels.tir import Expr, ceil_div, when

TILE_OUTPUTS = 4 * THREADS
PATCH_ELEMENTS = SHARED_BYTES // 2 // 4  # so that two blocks fit, even in FP32
LONGEST_UNROLLED = 7

Read = Callable[[list[Expr], Expr], Expr]  # at a position and a channel
ReadTap = Callable[[list[Expr]], Expr]


def emit_mean(kernel: SumPool, operands: Operands) -> None:
    """Sums each whole plane."""
    layout, dtype = operands.layout, _total_type(operands)
    plane = prod(layout.size)

    def term(index: Expr, pixel: Expr) -> Expr:
        image, channel = index // layout.channels, index % layout.channels
        value = operands.source[layout.index_of_pixel(image * plane + pixel, channel)]
        return value.astype(dtype) - tirx.const(kernel.fill, dtype)

    def finish(index: Expr, total: Expr) -> None:
        operands.finish(index // layout.channels, index % layout.channels, total)

    sums = kernel.window.batch * layout.channels
    slices = WARP if layout.channels_first else THREADS // WARP
    threads.sum_in_slices(sums, plane, term, finish, dtype, slices, layout.channels_first)


def emit_windows(kernel: Channelwise, operands: Operands) -> None:
    """A block copies the patch under its tile of outputs to shared memory, padding included."""
    window, source = kernel.window, operands.layout
    tile = _choose_tile(window, source)
    counts = [*map(ceil_div, window.output, tile.size), ceil_div(source.channels, tile.channels)]
    with threads.launch(window.batch * prod(counts), THREADS) as (block, thread):
        image, *place, part = map(T.bind, tir.unravel(block, (window.batch, *counts)))
        corner = [at * extent for at, extent in zip(place, tile.size, strict=True)]
        origin = window.position(corner, [0] * len(corner))

        def from_source(offset: list[Expr], channel: Expr) -> Expr:
            position, channel = _sum(origin, offset), part * tile.channels + channel
            value = registers(1, _fill(kernel, operands))
            with when(source.contains(position), channel < source.channels):
                tir.store(value, 0, operands.source[source.index(image, position, channel)])
            return value[0]

        read = _through_shared_memory(from_source, _patch(window, tile), thread, operands)
        unpadded = replace(window, before=(0,) * len(corner))
        with threads.shared_out(tile.elements, thread, THREADS) as index:
            offset, lane = tile.locate(index)
            at, channel = _sum(corner, offset), part * tile.channels + lane
            with when(replace(source, size=window.output).contains(at), channel < source.channels):
                total = (_largest if isinstance(kernel, MaxPool) else _weighted_sum)(
                    kernel,
                    operands,
                    channel,
                    lambda tap: read(unpadded.position(offset, tap), lane),
                )
                operands.finish(tir.ravel(image, at, window.output), channel, total)


def _through_shared_memory(read: Read, patch: Layout, thread: Expr, operands: Operands) -> Read:
    if patch.elements > PATCH_ELEMENTS:  # Even a single window is too large.
        return read
    copy = threads.shared(patch.elements, tir.element_type(operands.source))
    with threads.shared_out(patch.elements, thread, THREADS) as index:
        tir.store(copy, index, read(*patch.locate(index)))
    threads.barrier()
    return lambda position, channel: copy[patch.index(0, position, channel)]


def _largest(kernel: Channelwise, operands: Operands, channel: Expr, read: ReadTap) -> Expr:
    dtype = _total_type(operands)
    largest = registers(1, read([0] * len(kernel.window.size)).astype(dtype))
    with tir.loops(kernel.window.size) as tap:
        value = read(tap).astype(dtype)
        tir.store(largest, 0, tirx.max(largest[0], value))
    return largest[0]


def _weighted_sum(kernel: Channelwise, operands: Operands, channel: Expr, read: ReadTap) -> Expr:
    """Each line of the window is summed in the source's type, if that is a float."""
    size, wide = kernel.window.size, _total_type(operands)
    narrow = wide if wide == "int32" else tir.element_type(operands.source)
    total = registers(1, tirx.const(0, wide))
    with tir.loops(size[:-1]) as line:
        run = registers(1, tirx.const(0, narrow))
        with (T.unroll if size[-1] <= LONGEST_UNROLLED else T.serial)(size[-1]) as column:
            value = read([*line, column]).astype(narrow)
            if kernel.fill:
                value -= tirx.const(kernel.fill, narrow)
            tap = tir.ravel(0, [*line, column], size)
            weight = operands.constants[0][tap * operands.layout.channels + channel]
            tir.store(run, 0, run[0] + value * weight.astype(narrow))
        tir.store(total, 0, total[0] + run[0].astype(wide))
    return total[0]


def _choose_tile(window: Window, source: Layout) -> Layout:
    """Wide along the axis that is contiguous in memory, and as large as its patch allows."""
    limits = [*[1] * len(window.size), *((16, WARP) if source.channels_first else (4, 8))]
    size = [*map(_even_part, window.output, limits[-len(window.size) :])]
    channels = TILE_OUTPUTS // prod(size) if source.channels_first else WARP
    while True:
        tile = Layout(tuple(size), min(channels, source.channels), source.channels_first)
        if _patch(window, tile).elements <= PATCH_ELEMENTS or tile.elements == 1:
            return tile
        if tile.channels > max(size):
            channels = tile.channels // 2
        else:
            size[size.index(max(size))] = ceil_div(max(size), 2)


def _even_part(extent: int, limit: int) -> int:
    return ceil_div(extent, ceil_div(extent, limit))


def _patch(window: Window, tile: Layout) -> Layout:
    axes = zip(tile.size, window.strides, window.size, window.dilations, strict=True)
    size = tuple((n - 1) * stride + (taps - 1) * gap + 1 for n, stride, taps, gap in axes)
    return replace(tile, size=size)


def _fill(kernel: Channelwise, operands: Operands) -> Expr:
    dtype = tir.element_type(operands.source)
    lowest = float(np.finfo(dtype).min) if dtype in FLOATS else np.iinfo(dtype).min
    return tirx.const(lowest if kernel.fill is None else kernel.fill, dtype)


def _total_type(operands: Operands) -> str:
    return "float32" if tir.element_type(operands.source) in FLOATS else "int32"


def _sum(first: list[Expr], second: list[Expr]) -> list[Expr]:
    return [a + b for a, b in zip(first, second, strict=True)]
