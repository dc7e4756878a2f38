"""What `simplify` changes after onnxsim, so that quantizers and compilers find the usual forms."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edgebench.graph import storage
from edgebench.graph.rewriter import Rewrite, Rewriter
from edgebench.graph.session import open_node
from edgebench.graph.structure import (
    attributes_of,
    count_reads,
    drop_unread_weights,
    initializers_of,
    writers_of,
)

EIGHT_BITS = (onnx.TensorProto.INT8, onnx.TensorProto.UINT8)


def fold_pads_into_pools(graph: onnx.GraphProto, weights_in: Path) -> None:
    """Keras pads in a layer of its own before it pools. Under INT8 that Pad would run in float.

    A MaxPool passes over its own padding. After a ReLU, zeros never win either.
    """
    weights, writers, readers = initializers_of(graph), writers_of(graph), count_reads(graph)

    def zeros_around_planes(pad: onnx.NodeProto) -> list[int] | None:
        operands = [name for name in pad.input[1:] if name]
        is_constant = attributes_of(pad).get("mode", b"constant") == b"constant"
        if not (is_constant and 1 < len(pad.input) < 4 and weights.keys() >= set(operands)):
            return None
        pads, *fill = (storage.values(weights[name], weights_in) for name in operands)
        sides = pads.reshape(2, -1)
        if sides[:, :2].any() or (sides < 0).any() or any(each.any() for each in fill):
            return None
        return sides[:, 2:].ravel().tolist()

    for pool in [node for node in graph.node if node.op_type == "MaxPool"]:
        pad, settings = writers.get(pool.input[0], onnx.NodeProto()), attributes_of(pool)
        if pad.op_type != "Pad" or readers[pool.input[0]] > 1 or len(pool.output) > 1:
            continue
        is_rectified = writers.get(pad.input[0], onnx.NodeProto()).op_type == "Relu"
        is_plain = (
            settings.get("auto_pad", b"NOTSET") == b"NOTSET"
            and not any([settings.get("ceil_mode"), *settings.get("pads", [])])
            and set(settings.get("dilations", [1])) == {1}
        )
        pads = zeros_around_planes(pad) if is_rectified and is_plain else None
        if pads and all(
            n < side for n, side in zip(pads, 2 * settings["kernel_shape"], strict=True)
        ):
            del pool.attribute[:]
            pool.attribute.extend(
                helper.make_attribute(*e) for e in (settings | {"pads": pads}).items()
            )
            pool.input[0] = pad.input[0]
            graph.node.remove(pad)


def store_weights_as_integers(model: onnx.ModelProto, weights_in: Path) -> None:
    """Quantization-aware training leaves float weights before a QuantizeLinear."""
    graph = model.graph
    weights = initializers_of(graph)
    for position, node in reversed(list(enumerate(graph.node))):
        names = [name for name in node.input if name]
        if node.op_type != "QuantizeLinear" or not weights.keys() >= set(names):
            continue
        if all(weights[zero_point].data_type in EIGHT_BITS for zero_point in names[2:]):
            operands = {name: storage.values(weights[name], weights_in) for name in names}
            ((name, integers),) = open_node(node, model, operands)(operands).items()
            graph.initializer.append(numpy_helper.from_array(integers, name))
            del graph.node[position]
    drop_unread_weights(graph)


def _plain_gemm(gemm: Rewriter) -> None:
    """With one bias for each column, and `alpha` and `beta` folded into the constants."""
    weights, bias, columns = gemm.values(1), gemm.values(2), gemm.after[1]
    alpha, beta = (gemm.settings.get(key, 1) for key in ("alpha", "beta"))
    operands, changes = gemm.inputs[:], dict[str, None]()
    if weights is not None and alpha != 1:
        operands[1], changes["alpha"] = weights * weights.dtype.type(alpha), None
    if bias is not None and (beta != 1 or bias.shape != (columns,)):
        bias, changes["beta"] = bias * bias.dtype.type(beta), None
        if bias.ndim == 2 and len(bias) > 1:
            gemm.add("Add", gemm.again(*operands[:2], **changes), bias)
            return
        operands[2] = np.broadcast_to(bias.ravel(), columns)
    if changes:
        gemm.again(*operands, **changes)


def _by_a_matrix(product: Rewriter) -> None:
    """ONNX Runtime fuses a transpose into a product with a vector, and computes that wrongly."""
    if len(product.shape(product.inputs[1])) == 1 and len(product.before) > 1:
        vector = product.values(1)
        column = (
            product.add("Reshape", product.inputs[1], [-1, 1])
            if vector is None
            else vector[:, None]
        )
        product.add("Reshape", product.again(product.inputs[0], column), product.after)


# Dense layers in the form that quantizers and optimizers expect.
PLAIN_PRODUCTS: dict[str, Rewrite] = {"Gemm": _plain_gemm, "MatMul": _by_a_matrix}
