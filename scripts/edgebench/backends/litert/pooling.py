"""LiteRT cannot pad a max pooling as PyTorch does, so onnx2tf first pads with the lowest float."""

from typing import Any

from ai_edge_litert import schema_py_generated as schema

from edgebench.backends.litert.flatbuffer import Flatbuffer

Op = schema.BuiltinOperator
LOWEST = -1e38
RECTIFYING = {schema.ActivationFunctionType.RELU, schema.ActivationFunctionType.RELU6}


def pad_rectified_with_zeros(flat: Flatbuffer) -> None:
    """After a ReLU the maxima are the same, and that padding would stay in float under INT8."""
    operators = flat.main.operators
    writers = {index: operator for operator in operators for index in operator.outputs}
    for position, operator in enumerate(operators):
        if _pads_for_pooling(flat, operator):
            source, widths, _ = operator.inputs
            if source in writers and _rectifies(flat, writers[source]):
                operators[position] = flat.operator(Op.PAD, [source, widths], operator.outputs)


def _pads_for_pooling(flat: Flatbuffer, operator: Any) -> bool:
    if flat.code(operator) != Op.PADV2 or operator.outputs[0] in flat.main.outputs:
        return False
    filler = flat.values(operator.inputs[2])
    readers = {
        flat.code(each) for each in flat.main.operators if operator.outputs[0] in each.inputs
    }
    return readers == {Op.MAX_POOL_2D} and filler is not None and filler.item() < LOWEST


def _rectifies(flat: Flatbuffer, operator: Any) -> bool:
    fused = getattr(operator.builtinOptions, "fusedActivationFunction", None)
    return fused in RECTIFYING or flat.code(operator) in (Op.RELU, Op.RELU6)
