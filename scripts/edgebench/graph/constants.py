"""Inputs that the config gives a value become weights, so that what depends on them folds."""

from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from edgebench.errors import Failed
from edgebench.graph.tensors import describe


def fix_values(graph: onnx.GraphProto, constants: dict[str, Any]) -> None:
    weights = {tensor.name for tensor in graph.initializer}
    inputs = {value.name: value for value in graph.input if value.name not in weights}
    for name, given in constants.items():
        if name not in inputs:
            raise Failed(f"`constants` names {name!r}, but the inputs are {', '.join(inputs)}")
        graph.initializer.append(numpy_helper.from_array(_values(inputs[name], given), name))
        graph.input.remove(inputs[name])


def _values(value: onnx.ValueInfoProto, given: Any) -> Any:
    dtype, declared = describe(value)
    misfit = Failed(
        f"`constants` gives {given} for {value.name!r}, which is {dtype} {declared}".replace(
            "None", "?"
        )
    )
    try:
        exact = np.array(given)
        shaped = exact.reshape((1,) * (len(declared) - exact.ndim) + exact.shape)
        if value.type.tensor_type.HasField("shape"):
            lengths = zip(declared, shaped.shape, strict=True)
            shaped = np.broadcast_to(shaped, [fixed or length for fixed, length in lengths])
        values = shaped.astype(dtype)
    except ValueError:
        raise misfit from None
    if values.dtype.kind != "f" and (values != shaped).any():
        raise misfit
    return values
