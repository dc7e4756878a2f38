"""Makes a float16 graph compute in float32, while its weights stay in 16 bits."""

from collections.abc import Iterable

import onnx
from onnx import TensorProto, helper, numpy_helper

from edgebench.graph.structure import scopes


def holds_float16(body: onnx.GraphProto) -> bool:
    weights = (tensor for scope in scopes(body) for tensor in scope.initializer)
    stored = any(tensor.data_type == TensorProto.FLOAT16 for tensor in weights)
    return stored or bool(_float16_names([*body.input, *body.output]))


def widen_float16(body: onnx.GraphProto) -> None:
    """Afterwards only initializers, inputs and outputs are float16, each beside a Cast."""
    inputs, outputs = _float16_names(body.input), _float16_names(body.output)
    for scope in list(scopes(body)):
        stored = [t.name for t in scope.initializer if t.data_type == TensorProto.FLOAT16]
        sources = sorted({*stored, *(inputs if scope is body else ())})
        results = [name for name in outputs if name not in sources] if scope is body else []
        if scope is not body:
            for value in scope.output:
                if value.type.tensor_type.elem_type == TensorProto.FLOAT16:
                    value.type.tensor_type.elem_type = TensorProto.FLOAT
        stale = _float16_names(scope.value_info)
        for value in [value for value in scope.value_info if value.name in stale]:
            scope.value_info.remove(value)
        for node in scope.node:
            _widen_attributes(node)
        _cast_at_edges(scope, sources, results)


def _float16_names(values: Iterable[onnx.ValueInfoProto]) -> list[str]:
    return [v.name for v in values if v.type.tensor_type.elem_type == TensorProto.FLOAT16]


def _widen_attributes(node: onnx.NodeProto) -> None:
    for attribute in node.attribute:
        if attribute.name in ("to", "dtype") and attribute.i == TensorProto.FLOAT16:
            attribute.i = TensorProto.FLOAT
        elif attribute.t.data_type == TensorProto.FLOAT16:
            wide = numpy_helper.to_array(attribute.t).astype("float32")
            attribute.t.CopyFrom(numpy_helper.from_array(wide))


def _cast_at_edges(body: onnx.GraphProto, sources: list[str], results: list[str]) -> None:
    wide = {name: f"{name}_float32" for name in (*sources, *results)}
    for node in (node for scope in scopes(body) for node in scope.node):
        node.input[:] = [wide.get(name, name) for name in node.input]
        node.output[:] = [wide.get(name, name) for name in node.output]
    for name in sources:
        body.node.insert(0, helper.make_node("Cast", [name], [wide[name]], to=TensorProto.FLOAT))
    for name in results:
        body.node.append(helper.make_node("Cast", [wide[name]], [name], to=TensorProto.FLOAT16))
