"""A graph run on the host, node by node as written."""

import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper

from edgebench.api.tensors import Tensors
from edgebench.errors import Failed, Unsupported
from edgebench.graph import storage
from edgebench.graph.signs import unsign_wide_weights
from edgebench.threads import job_threads

MISSING_OPERATOR = re.compile(
    r"(?:No Op registered for|Could not find an implementation for) (\w+)"
    r"|([\w.:]+)\(-?\d+\) is not a registered function/op"
)


def open_plain(graph: Path | onnx.ModelProto) -> Callable[[Tensors], Tensors]:
    """A graph of over 2 GB can be opened only as a file."""
    model = graph if isinstance(graph, Path) else graph.SerializeToString()
    options = ort.SessionOptions()
    # The optimizer is one of the things under test.
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = job_threads()
    options.log_severity_level = 3
    try:
        session = ort.InferenceSession(model, options, ["CPUExecutionProvider"])
    except Exception as error:
        if missing := MISSING_OPERATOR.search(str(error)):
            raise Unsupported(
                f"ONNX Runtime, which computes the reference, has no operator "
                f"{missing[1] or missing[2]}"
            ) from error
        raise Failed(f"the graph is not valid: {error}") from error
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))


def open_quantized(graph: Path, scratch: Path) -> Callable[[Tensors], Tensors]:
    """So that its integer operators give the same on every host."""
    model = storage.load_structure(graph)
    if not unsign_wide_weights(model.graph, graph.parent):
        return open_plain(graph)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        storage.save(model, copy := Path(folder, graph.name), weights_in=graph.parent)
        return open_plain(copy)


def open_node(
    node: onnx.NodeProto, of_model: onnx.ModelProto, example: Tensors
) -> Callable[[Tensors], Tensors]:
    """One node alone, for inputs of the example's names and types."""
    inputs = [_declare(name, value) for name, value in example.items()]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
    alone = helper.make_model(
        helper.make_graph([node], node.op_type, inputs, outputs),
        ir_version=of_model.ir_version,
        opset_imports=of_model.opset_import,
        functions=of_model.functions,
    )
    return open_plain(alone)


def _declare(name: str, value: Any) -> onnx.ValueInfoProto:
    if isinstance(value, list):
        element = helper.np_dtype_to_tensor_dtype(value[0].dtype if value else np.dtype("float32"))
        return helper.make_tensor_sequence_value_info(name, element, None)
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), None)
