"""The forms that IREE refuses or computes wrongly, written in others."""

from pathlib import Path

import numpy as np
import onnx

from edgebench.graph.spellings.common import COMMON
from edgebench.graph.spellings.resizing import odd_resize_as_gathers
from edgebench.graph.spellings.writer import Writer, respell


def respell_for_iree(model: onnx.ModelProto, weights_in: Path) -> None:
    respell(model, weights_in, COMMON | {"Resize": _resize, "MatMul": _activations_in_float})
    respell(model, weights_in, {"MaxPool": _unsigned_in_float})  # now without its `ceil_mode`


def _resize(resize: Writer) -> None:
    """It compiles no interpolation of FP16."""
    odd_resize_as_gathers(resize)
    is_smooth = resize.settings.get("mode", b"nearest") != b"nearest"
    if not resize.nodes and is_smooth and resize.dtype == "float16":
        wide = resize.add("Cast", resize.inputs[0], to=onnx.TensorProto.FLOAT)
        resize.add("Cast", resize.again(wide, *resize.inputs[1:]), to=onnx.TensorProto.FLOAT16)


def _unsigned_in_float(pool: Writer) -> None:
    """Its integers have no sign, and a max pooling takes them for signed."""
    if pool.dtype == "uint8":
        pooled = pool.again(pool.add("Cast", pool.inputs[0], to=onnx.TensorProto.FLOAT))
        pool.add("Cast", pooled, to=onnx.TensorProto.UINT8)


def _activations_in_float(product: Writer) -> None:
    """Its integer product of two activations, as in attention, can get the last rows wrong. It
    carries no integers through a Max, and this one changes no value."""
    makers = [product.maker(name) for name in product.inputs]
    if all(
        each and each.op_type == "DequantizeLinear" and product.constant(each.input[0]) is None
        for each in makers
    ):
        lowest = np.finfo(product.dtype).min
        product.again(*(product.add("Max", name, lowest) for name in product.inputs))
