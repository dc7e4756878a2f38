"""Hands layers to cuDNN, cuBLAS or TensorRT, by TVM's own patterns."""

from collections.abc import Iterator
from functools import partial
from math import prod
from typing import Any

import numpy as np
import tvm
from tvm import relax
from tvm.relax.backend.contrib.tensorrt import partition_for_tensorrt
from tvm.relax.backend.cuda import cublas, cudnn  # noqa: F401  (they register their patterns)
from tvm.relax.backend.pattern_registry import get_patterns_with_prefix

from edgebench.api.precision import kernel_precision
from edgebench.backends.tvm.calls import MacCount, calls_in
from edgebench.backends.tvm.graph import FLOATS, Graph
from edgebench.backends.tvm.kernels.channelwise import Depthwise
from edgebench.backends.tvm.kernels.convolution import Convolution
from edgebench.backends.tvm.kernels.kernel import Window
from edgebench.backends.tvm.lineage import Pass

PATTERNS = {"cudnn": "cudnn.conv2d", "cublas": "cublas.matmul"}


def kernels_to_operators(graph: Graph, libs: tuple[str, ...]) -> None:
    """Turns the kernels that a library can replace back into operators, in their new layout."""
    for node in graph.nodes:
        kernel = node.attributes.get("kernel")
        if not isinstance(kernel, Convolution | Depthwise):
            continue
        dtype = graph.dtypes[node.inputs[0]]
        if dtype not in FLOATS:
            continue
        weights = kernel.weights.astype(dtype)
        groups = kernel.groups if isinstance(kernel, Convolution) else len(weights)
        window = kernel.window
        if "cudnn" in libs and len(window.size) == 2:
            call = partial(_convolution, window, weights, groups, node.channels_first)
            node.op, node.attributes = "Relax", {"call": call}
        elif (
            "cublas" in libs
            and groups == 1
            and window.size == (1,)
            and window == Window.dense(window.batch, window.source, (1,))
        ):
            matrix = relax.const(np.ascontiguousarray(weights[..., 0].T))
            node.op, node.attributes = "Relax", {"call": partial(relax.op.matmul, x2=matrix)}


def partitioning(libs: tuple[str, ...]) -> list[Pass]:
    """The passes that move what the libraries take into functions of their own."""
    passes: list[Pass] = [relax.transform.CanonicalizeBindings()]
    if "tensorrt" in libs:  # whose weights must be constants, and not reshaped ones
        folding = relax.transform.DecomposeOpsForInference(), relax.transform.FoldConstant()
        passes += [*folding, partition_for_tensorrt]
    for library in filter(PATTERNS.__contains__, libs):
        # Those for a transposed matrix take any permutation for one.
        found = get_patterns_with_prefix(PATTERNS[library])
        patterns = [_with_true_bias(each) for each in found if "transposed" not in each.name]
        passes.append(
            relax.transform.FuseOpsByPattern(patterns, bind_constants=False, annotate_codegen=True)
        )
    return passes


def offloaded(module: tvm.IRModule) -> dict[Any, relax.Function]:
    return {name: each for name, each in module.functions_items() if "Codegen" in each.attrs}


def count_offloaded(module: tvm.IRModule) -> list[MacCount]:
    """As `count_macs`, for each call to a library."""
    functions = offloaded(module)
    return [
        {
            "function": call.op.name_hint,
            "library": str(functions[call.op].attrs["Codegen"]),
            "calls": 1,
            "precision": precision,
            "macs": macs,
        }
        for call in calls_in(module["main"])
        if call.op in functions
        for precision, macs in _products(functions[call.op])
    ]


def _convolution(window: Window, weights: Any, groups: int, first: bool, source: Any) -> Any:
    """TVM gives cuDNN only the padding before each axis, which it uses after it too."""
    before = window.before
    reach = window.position([n - 1 for n in window.output], [n - 1 for n in window.size])
    after = [last + 1 - extent for last, extent in zip(reach, window.source, strict=True)]
    axes = zip(before, after, window.strides, strict=True)
    if not all(0 <= start - end < stride for start, end, stride in axes):
        spatial = [max(n, 0) for pair in zip(before, after, strict=True) for n in pair]
        widths = [0, 0, 0, 0, *spatial] if first else [0, 0, *spatial, 0, 0]
        source, before = relax.op.nn.pad(source, widths), (0, 0)
    return relax.op.nn.conv2d(
        source,
        relax.const(np.ascontiguousarray(weights if first else weights.transpose(0, 2, 3, 1))),
        window.strides,
        before,
        window.dilations,
        groups,
        *(("NCHW", "OIHW") if first else ("NHWC", "OHWI")),
        out_dtype=weights.dtype.name,
    )


def _with_true_bias(pattern: Any) -> Any:
    """TVM's patterns take other additions for a bias too, such as a shortcut or a scalar."""

    def check(context: Any) -> bool:
        named = context.annotated_expr
        if "bias" in named:
            axis = -3 if getattr(named["root"].attrs, "out_layout", "") == "NCHW" else -1
            shape, channels = _shape(named["bias"]), _shape(named["root"])[axis]
            if len(shape) < -axis or not prod(shape) == shape[axis] == channels:
                return False
        return bool(pattern.check(context))

    return relax.transform.FusionPattern(
        pattern.name, pattern.pattern, pattern.annotation_patterns, check
    )


def _products(function: relax.Function) -> Iterator[tuple[str, int]]:
    for call in calls_in(function):
        name = call.op.name if isinstance(call.op, tvm.ir.Op) else ""
        if name != "relax.matmul" and not name.startswith("relax.nn.conv"):
            continue
        source, weights = map(_shape, call.args)
        if name == "relax.matmul":
            macs = prod(_shape(call)) * source[-1]
        else:  # The first axis of the weights goes with the channels of this tensor.
            macs = prod(source if name.endswith("transpose") else _shape(call)) * prod(weights[1:])
        dtype = str(call.args[0].ty.dtype)
        yield kernel_precision(dtype) or dtype, macs


def _shape(tensor: Any) -> list[int]:
    return [int(extent) for extent in tensor.ty.shape.values]
