"""The inputs and outputs of an engine: their types, layouts and shapes."""

import numpy as np
from onnx import helper
from tensorrt._board import VERSION, Refusal
from trtexec.options import Failure

TYPES = {"fp32": "float32", "fp16": "float16", "int32": "int32"}
VECTORS = {"chw": 1, "chw2": 2, "chw4": 4, "chw16": 16, "chw32": 32}
NARROWED = {"float64": "float32"} | ({"int64": "int32"} if VERSION < (10, 0) else {})


def bindings(network, options):
    tensors = []
    for side, names in (("input", network.inputs), ("output", network.outputs)):
        formats = options.get(f"{side}IOFormats", "").split(",")
        if len(formats) not in (1, len(names)):
            raise Failure(f"The number of {side}IOFormats must match network's {side}s or be one")
        for name, given in zip(names, formats * len(names), strict=False):
            own = helper.tensor_dtype_to_np_dtype(network.type(name)).name
            tensor = {"name": name, "is_input": side == "input", "shape": network.shape(name)}
            tensor |= {"type_in_model": own, "type": NARROWED.get(own, own), "vector": 1}
            tensors.append(tensor | (_format(given, tensor) if given else {}))
    return tensors


def require_dla_formats(tensors):
    """Without the GPU, nothing can reformat them."""
    for tensor in tensors:
        if (tensor["type"], tensor["vector"]) != ("float16", 16):
            raise Refusal(f"4: Tensor {tensor['name']} needs a reformat, but kDIRECT_IO is set")


def resolve_shapes(tensors, model, network):
    """TensorRT knows every shape that does not depend on data; ONNX's inference may not."""
    by_data = any(node.op_type in ("NonZero", "NonMaxSuppression") for node in network.nodes)
    if by_data or all(tensor["shape"] and -1 not in tensor["shape"] for tensor in tensors):
        return
    import onnxruntime

    inputs = [tensor for tensor in tensors if tensor["is_input"]]
    zeros = {it["name"]: np.zeros(it["shape"], it["type_in_model"]) for it in inputs}
    results = onnxruntime.InferenceSession(model).run(None, zeros)
    for tensor, result in zip(tensors[len(inputs) :], results, strict=True):
        tensor["shape"] = list(result.shape)


def _format(given, tensor):
    kind, _, layout = given.partition(":")
    if kind not in TYPES or layout not in VECTORS:
        raise Failure(f"Invalid IOFormat {given}, or one that this fake does not model")
    if VECTORS[layout] > 1 and len(tensor["shape"]) != 4:
        raise Refusal(f"4: {tensor['name']} has too few dimensions for the format {layout}")
    return {"type": TYPES[kind], "vector": VECTORS[layout]}
