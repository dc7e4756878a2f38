"""The forms that more than one CPU toolchain refuses, or computes otherwise than the reference."""

from edgebench.graph.spellings.edges import cropping_as_slice
from edgebench.graph.spellings.resizing import odd_resize_as_gathers
from edgebench.graph.spellings.windows import WITHOUT_CEILING
from edgebench.graph.spellings.writer import Spelling

COMMON: dict[str, Spelling] = {
    **WITHOUT_CEILING,
    "Pad": cropping_as_slice,
    "Resize": odd_resize_as_gathers,
}
