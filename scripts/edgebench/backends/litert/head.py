"""Finds a detector's head in a flatbuffer."""

from pathlib import Path
from typing import Any

from ai_edge_litert.schema_py_generated import BuiltinOperator
from ai_edge_litert.tools import flatbuffer_utils
from ai_edge_quantizer.utils.tfl_flatbuffer_utils import get_op_scope, get_tensor_data

from edgebench.graph.head import Step, find_head

# Where the two factors are among each operator's inputs.
FACTORS = {
    BuiltinOperator.BATCH_MATMUL: slice(0, 2),
    BuiltinOperator.CONV_2D: slice(0, 2),
    BuiltinOperator.CONV_3D: slice(0, 2),
    BuiltinOperator.DEPTHWISE_CONV_2D: slice(0, 2),
    BuiltinOperator.FULLY_CONNECTED: slice(0, 2),
    BuiltinOperator.TRANSPOSE_CONV: slice(1, 3),
}


def head_scopes(graph: Path) -> list[str]:
    """The names by which ai-edge-quantizer's recipes know the head's operators."""
    model = flatbuffer_utils.read_model(str(graph))
    main = model.subgraphs[0]

    def step(operator: Any) -> Step:
        code = model.operatorCodes[operator.opcodeIndex]
        positions = FACTORS.get(
            flatbuffer_utils.get_builtin_code_from_operator_code(code), slice(0)
        )
        factors = {
            index: get_tensor_data(main.tensors[index], model.buffers)
            for index in operator.inputs[positions]
        }
        return Step(operator.inputs, operator.outputs, factors)

    head = find_head([*map(step, main.operators)], main.inputs)
    return [get_op_scope(main.operators[position], main.tensors) for position in head]
