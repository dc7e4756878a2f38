"""The compiler: a graph becomes a list of steps, and its weights an .npz file."""

import json
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edgebench.api.backend import BuildRequest, BuildResult
from edgebench.errors import Unsupported

OPERATORS = {"Gemm", "MatMul", "Add", "Mul", "Relu", "Tanh", "Cast"}


def build(request: BuildRequest) -> BuildResult:
    graph = onnx.load(request.graph).graph
    program = {
        "product": request.options.get("product", "matmul"),
        "weights": [each.name for each in graph.initializer],
        "steps": list(map(_step, graph.node)),
        "outputs": [each.name for each in graph.output],
    }
    (request.folder / "model.json").write_text(json.dumps(program))
    np.savez(request.folder / "model.npz", *map(numpy_helper.to_array, graph.initializer))
    return BuildResult(notes=["numpy computes on one thread, whatever `threads` says."])


def _step(node: onnx.NodeProto) -> dict[str, Any]:
    if node.op_type not in OPERATORS:
        raise Unsupported(f"numpy lacks the operator {node.op_type}, at the node {node.name}")
    settings = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    if node.op_type == "Cast":
        settings = {"to": helper.tensor_dtype_to_np_dtype(settings["to"]).name}
    reads = [name for name in node.input if name]
    return {
        "name": node.name,
        "op": node.op_type,
        "reads": reads,
        "writes": node.output[0],
        "settings": settings,
    }
