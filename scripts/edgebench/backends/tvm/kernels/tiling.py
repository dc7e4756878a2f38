"""Chooses the block of results that a convolution keeps in registers."""

from dataclasses import dataclass

from edgebench.backends.tvm.kernels.tir import ceil_div

# Each pixel of a tile needs an address register, and x86-64 has few.
MAX_PIXELS = 8
MAX_VECTORS = 8
# Two multiply-accumulate units, with a latency of four cycles, need this many independent sums.
SUMS_IN_FLIGHT = 8


@dataclass(frozen=True)
class Tile:
    pixels: int
    vectors: int  # Of output channels.


def choose_tile(pixels: int, vectors: int, registers: int) -> Tile:
    """The cheapest way to cover `pixels` by `vectors`, with sums and weights in `registers`."""

    def cost(tile: Tile) -> float:
        sums, loads = tile.pixels * tile.vectors, tile.pixels + tile.vectors
        tiles = ceil_div(pixels, tile.pixels) * ceil_div(vectors, tile.vectors)
        return tiles * (max(sums, loads, SUMS_IN_FLIGHT) + loads / 2)

    candidates = [
        Tile(height, width)
        for height in range(1, min(pixels, MAX_PIXELS) + 1)
        for width in range(1, min(vectors, MAX_VECTORS) + 1)
        if (height + 1) * width <= registers
    ]
    return min(candidates, key=cost)
