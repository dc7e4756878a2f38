"""Moves transposes down through elementwise operators, until they meet those that undo them.

onnx2tf does this for float graphs, but a Q/DQ pair leaves it a transpose on each side of a layer.
"""

import copy
from typing import Any

import numpy as np
from ai_edge_litert.schema_py_generated import BuiltinOperator as Op

from edgebench.backends.litert.flatbuffer import Flatbuffer

ANY_LAYOUT = {
    *(Op.ADD, Op.CONCATENATION, Op.MUL, Op.SUB, Op.DEQUANTIZE, Op.QUANTIZE),
    *(Op.HARD_SWISH, Op.LEAKY_RELU, Op.LOGISTIC, Op.RELU, Op.RELU6, Op.TANH),
}


def sink_transposes(graph: Flatbuffer) -> None:
    transposes: dict[int, Any] = {}  # by their results
    aliases: dict[int, int] = {}
    operators, graph.main.operators = graph.main.operators, []
    for operator in operators:
        operator.inputs = [aliases.get(index, index) for index in operator.inputs]
        code, result = graph.code(operator), operator.outputs[0]
        before = [transposes.get(index) for index in operator.inputs]
        orders = {each and tuple(graph.values(each.inputs[1])) for each in before}
        if code in ANY_LAYOUT and len(orders) == 1 and all(before):
            operator = transposes[result] = _swap(graph, operator, before)
        elif code == Op.TRANSPOSE and (order := graph.values(operator.inputs[1])) is not None:
            transposes[result] = operator
            if before[0] and (np.diff(graph.values(before[0].inputs[1])[order]) == 1).all():
                aliases[result] = before[0].inputs[0]
        graph.main.operators.append(operator)
    graph.prune()


def _swap(graph: Flatbuffer, operator: Any, transposes: list[Any]) -> Any:
    """Adds the operator on the transposes' inputs. Returns the transpose that must follow it."""
    after, order = copy.copy(transposes[0]), graph.values(transposes[0].inputs[1])
    between = graph.add_transposed(operator.outputs[0], np.argsort(order))
    after.inputs, after.outputs = [between, after.inputs[1]], operator.outputs
    operator.inputs, operator.outputs = [each.inputs[0] for each in transposes], [between]
    if graph.code(operator) == Op.CONCATENATION:
        operator.builtinOptions.axis = int(order[operator.builtinOptions.axis])
    graph.main.operators.append(operator)
    return after
