"""The forms that more than one CPU toolchain refuses, or computes otherwise than the reference."""

import numpy as np

from edgebench.api.tensors import Array
from edgebench.graph.spellings.resizing import odd_resize_as_gathers
from edgebench.graph.spellings.windows import WITHOUT_CEILING
from edgebench.graph.spellings.writer import Spelling, Writer


def _widths(pad: Writer) -> Array:
    """Before and after each axis. None unless a constant gives them all."""
    widths = pad.values(1)
    return None if widths is None or pad.input(3) else widths.reshape(2, -1)


def cropping_as_slice(pad: Writer) -> None:
    """A negative width cuts, as in a causal convolution or a U-Net's skip."""
    widths = _widths(pad)
    if widths is None or (widths >= 0).all():
        return
    first, last = np.minimum(widths, 0)
    kept = pad.add("Slice", pad.inputs[0], -first, pad.before + last, np.arange(len(first)))
    if (widths > 0).any():
        pad.again(kept, np.maximum(widths, 0).ravel(), *pad.inputs[2:])


COMMON: dict[str, Spelling] = {
    **WITHOUT_CEILING,
    "Pad": cropping_as_slice,
    "Resize": odd_resize_as_gathers,
}
