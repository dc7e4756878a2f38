"""Why a node will not fit the DLA, by NVIDIA's published limits.

TensorRT alone decides where a node runs, but often without saying why.
"""

import math

import numpy as np
import onnx

from edgebench.backends.tensorrt.editing import Editor, Nodes, attributes

# Means over whole images as AveragePool. The parser makes reductions, which the DLA lacks.
LARGEST_WINDOW = 8


def averaged_window(editor: Editor, node: onnx.NodeProto) -> list[int] | None:
    """The height and width, if the node takes the mean of each channel of an image."""
    if node.op_type not in ("GlobalAveragePool", "ReduceMean"):
        return None
    shape, axes = editor.shape(node.input[0]), attributes(node).get("axes", [])
    if node.input[1:] and node.input[1] in editor.weights:
        axes = editor.values(node.input[1]).tolist()
    over_image = node.op_type == "GlobalAveragePool" or {axis % 4 for axis in axes} == {2, 3}
    return shape[2:] if shape and len(shape) == 4 and over_image else None


def pool_by_windows(editor: Editor) -> dict[str, str]:
    """Returns, for each new tensor, the old one whose values it has."""
    origins = {}

    def pooled(node: onnx.NodeProto) -> Nodes | None:
        window, result = averaged_window(editor, node), node.output[0]
        if not window or max(window) > LARGEST_WINDOW:
            return None
        pool = editor.node("AveragePool", node.input[:1], f"{node.name}_image", kernel_shape=window)
        pool.name = node.name
        nodes = [pool]
        if not attributes(node).get("keepdims", 1):
            origins[pool.output[0]] = result
            shape = editor.constant(f"{node.name}_shape", np.array(editor.shape(result), np.int64))
            nodes.append(editor.node("Reshape", [pool.output[0], shape], f"{node.name}_Reshape"))
        nodes[-1].output[0] = result
        return nodes

    editor.rewrite(pooled)
    return origins


LARGEST_BATCH, LARGEST_LENGTH = 4096, 8192
# The largest of each attribute.
CONVOLUTION = {"kernel_shape": 32, "strides": 8}
POOLING = {"kernel_shape": LARGEST_WINDOW, "strides": 16}
WINDOWS = {"Conv": CONVOLUTION, "MaxPool": POOLING, "AveragePool": POOLING}
WORDS = {"kernel_shape": "window", "strides": "stride"}
# These compute nothing, so it does not matter where they run.
VIEWS = {"Constant", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"}
QDQ = ("QuantizeLinear", "DequantizeLinear")
OPERATORS = {
    *(*WINDOWS, "ConvTranspose", "Gemm", "MatMul", "BatchNormalization", "LRN", "Softmax"),
    *("Relu", "LeakyRelu", "PRelu", "Clip", "Sigmoid", "Tanh", "Abs", "Sin", "Cos", "Atan"),
    *("Add", "Sum", "Sub", "Mul", "Div", "Pow", "Max", "Min", "Equal", "Greater", "Less"),
    *("Concat", "Slice", "Split", "Transpose", "Resize", "Upsample", "Pad", "Cast", "ReduceMax"),
    *QDQ,
}


def misfit(editor: Editor, node: onnx.NodeProto) -> str | None:
    if node.op_type in VIEWS:
        return None
    if window := averaged_window(editor, node):
        return f"a window of {max(window)} is over the DLA's {LARGEST_WINDOW}"
    if node.op_type not in OPERATORS:
        return f"the DLA has no {node.op_type}"
    for name in filter(None, [*node.input, *node.output]):
        if name not in editor.weights and (cause := _oversize(editor.shape(name))):
            return cause
    return _against_settings(editor, node)


def _oversize(shape: list[int] | None) -> str | None:
    if shape is None:
        return "the size of a tensor is not fixed"
    batch, longest = math.prod(shape[:-3]), max(shape[-3:], default=1)
    if batch > LARGEST_BATCH:
        return f"a batch of {batch} is over the DLA's {LARGEST_BATCH}"
    if longest > LARGEST_LENGTH:
        return f"a dimension of {longest} is over the DLA's {LARGEST_LENGTH}"
    return None


def _is_constant(editor: Editor, name: str) -> bool:
    """Weights may be behind a Q/DQ pair."""
    for node in reversed(editor.model.graph.node):
        if node.op_type in QDQ and node.output[0] == name:
            name = node.input[0]
    return name in editor.weights


def _against_settings(editor: Editor, node: onnx.NodeProto) -> str | None:
    settings, rank = attributes(node), len(editor.shape(node.output[0]) or [])
    if node.op_type in ("Gemm", "MatMul") and not _is_constant(editor, node.input[1]):
        return "the DLA multiplies only by constant weights"
    if node.op_type == "Concat" and settings["axis"] % rank != rank - 3:
        return "the DLA concatenates only an image's channels"
    if node.op_type == "ConvTranspose" and (
        settings.get("group", 1) > 1
        or any(settings.get("pads", []))
        or max(settings.get("dilations", [1])) > 1
    ):
        return "the DLA's deconvolution has no groups, padding or dilation"
    if node.op_type == "Conv" and node.input[1] in editor.weights:
        settings["kernel_shape"] = editor.weights[node.input[1]].dims[2:]
    if node.op_type in WINDOWS and rank > 4:
        return "the DLA's windows have two dimensions"
    for name, most in WINDOWS.get(node.op_type, {}).items():
        if (largest := max(settings.get(name, [1]))) > most:
            return f"a {WORDS[name]} of {largest} is over the DLA's {most}"
    return None
