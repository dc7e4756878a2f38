"""Keeps OpenVINO's integer rewrites from the nodes that they get wrong.

It carries integers through no Max, and one with the lowest float changes no value.
"""

import numpy as np

from edgebench.graph.spellings.writer import Spelling, Writer


def _on_floats(node: Writer) -> None:
    node.again(node.add("Max", node.inputs[0], np.finfo(node.dtype).min), *node.inputs[1:])


def _has_zero_point(node: Writer) -> bool:
    maker = node.maker(node.inputs[0])
    if maker is None or maker.op_type != "DequantizeLinear":
        return False
    zero_point = node.constant("".join(maker.input[2:]))
    return zero_point is not None and bool(zero_point.any())


def _average_pool(pool: Writer) -> None:
    """Its integer kernel counts the padding as the integer 0, whatever that stands for."""
    given = pool.settings.get
    is_padded = any(given("pads", [])) or given("auto_pad", b"").startswith(b"SAME")
    if given("count_include_pad") and is_padded and _has_zero_point(pool):
        _on_floats(pool)


def _pad(pad: Writer) -> None:
    """Along a single axis, it gives each position a zero point, which later layers misread."""
    if np.not_equal(pad.before, pad.after).sum() == 1 and _has_zero_point(pad):
        _on_floats(pad)


def _sum(reduction: Writer) -> None:
    """It multiplies the zero point by the count, for every tensor that has the same zero point."""
    if _has_zero_point(reduction):
        _on_floats(reduction)


def _extreme(reduction: Writer) -> None:
    """Fused with the rounding after it, it keeps its running result in 8 bits. A cumulative sum of
    one value comes between them."""
    if reduction.dtype == "float32":
        column = reduction.add("Reshape", reduction.again(*reduction.inputs), [-1, 1])
        reduction.add(
            "Reshape", reduction.add("CumSum", column, 1), np.array(reduction.after, np.int64)
        )


def _reshape(reshape: Writer) -> None:
    """It makes a dense layer of a convolution with narrow weights, and mistakes the layout."""
    maker = reshape.maker(reshape.inputs[0])
    if maker and maker.op_type == "Conv" and set(reshape.shape(maker.input[1])[2:]) == {1}:
        _on_floats(reshape)


def _quantize(node: Writer) -> None:
    """It drops roundings to 16 bits, whose range may stand for a Relu that a quantizer removed."""
    scale, zero_point = node.values(1), node.values(2)
    if scale is None or zero_point is None or scale.size > 1 or zero_point.itemsize != 2:
        return
    if not np.isfinite(scale).all():  # of a mask that holds infinity
        return
    limits = np.iinfo(zero_point.dtype)
    least, most = (scale * (step - zero_point.item()) for step in (limits.min, limits.max))
    node.again(node.add("Min", node.add("Max", node.inputs[0], least), most), *node.inputs[1:])


AROUND_INTEGERS: dict[str, Spelling] = {
    "AveragePool": _average_pool,
    "GlobalMaxPool": _extreme,
    "Pad": _pad,
    "QuantizeLinear": _quantize,
    "ReduceMax": _extreme,
    "ReduceMin": _extreme,
    "ReduceSum": _sum,
    "Reshape": _reshape,
}
