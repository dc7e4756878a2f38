"""The types and shapes of a graph's tensors."""

import math
from typing import Any, NamedTuple

import numpy as np
import onnx

from edgebench.graph.shapes import DynamicShape
from edgebench.graph.storage import outline


class Tensor(NamedTuple):
    dtype: str
    shape: DynamicShape

    @property
    def is_static(self) -> bool:
        return None not in self.shape

    @property
    def bytes(self) -> int:
        return math.prod(length or 0 for length in self.shape) * np.dtype(self.dtype).itemsize


def describe(value: onnx.ValueInfoProto) -> Tensor:
    tensor = value.type.tensor_type
    # Exporters mark a dynamic axis with a name, with nothing, or with -1.
    shape = [axis.dim_value if axis.dim_value > 0 else None for axis in tensor.shape.dim]
    return Tensor(_dtype(tensor.elem_type), shape)


def weights_of(graph: onnx.GraphProto) -> dict[str, Tensor]:
    return {
        each.name: Tensor(_dtype(each.data_type), list(each.dims)) for each in graph.initializer
    }


def infer_types(model: onnx.ModelProto) -> None:
    """Fills the graph's value_info, and that of nested graphs, without copying the weights."""
    inferred = onnx.shape_inference.infer_shapes(outline(model), data_prop=True).graph
    for field in ("node", "value_info"):
        model.graph.ClearField(field)
        getattr(model.graph, field).extend(getattr(inferred, field))


def activations_of(model: onnx.ModelProto) -> dict[str, Tensor]:
    """Those whose rank shape inference can tell."""
    graph = onnx.shape_inference.infer_shapes(outline(model), data_prop=True).graph
    values = [*graph.input, *graph.value_info, *graph.output]
    return {each.name: describe(each) for each in values if each.type.tensor_type.HasField("shape")}


def random_tensor(generator: np.random.Generator, dtype: str, shape: list[int]) -> Any:
    """Floats in [0, 1), pixels for uint8, and for other integers 0 or 1: a valid index or mask."""
    if np.issubdtype(dtype, np.floating):
        return generator.random(shape).astype(dtype)
    return generator.integers(0, 256 if dtype == "uint8" else 2, shape).astype(dtype)


def _dtype(code: int) -> str:
    return onnx.helper.tensor_dtype_to_np_dtype(code).name
