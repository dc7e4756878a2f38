"""Finds the operators of a flatbuffer that stay in FP32 under INT8 or FP16."""

from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.schema_py_generated import BuiltinOperator
from ai_edge_litert.tools import flatbuffer_utils
from ai_edge_quantizer.utils.tfl_flatbuffer_utils import get_op_scope, get_tensor_data

from edgebench.backends.litert.flatbuffer import Flatbuffer
from edgebench.graph.structure import Step, downstream
from edgebench.quantization.float_nodes import find_head, find_sensitive
from edgebench.quantization.narrowing import is_beyond_float16

# Where the two factors are among each operator's inputs.
FACTORS = {
    BuiltinOperator.BATCH_MATMUL: slice(0, 2),
    BuiltinOperator.CONV_2D: slice(0, 2),
    BuiltinOperator.CONV_3D: slice(0, 2),
    BuiltinOperator.DEPTHWISE_CONV_2D: slice(0, 2),
    BuiltinOperator.FULLY_CONNECTED: slice(0, 2),
    BuiltinOperator.TRANSPOSE_CONV: slice(1, 3),
}
# The lengths of their results depend on the data, and the calibrator fails on an empty tensor.
SELECTIONS = {
    BuiltinOperator.NON_MAX_SUPPRESSION_V4,
    BuiltinOperator.NON_MAX_SUPPRESSION_V5,
    BuiltinOperator.UNIQUE,
    BuiltinOperator.WHERE,
}
# Their inputs take the result's scale, which the quantizer cannot fit to a constant of lower rank.
ONE_SCALE = {
    BuiltinOperator.MAXIMUM,
    BuiltinOperator.PACK,
    BuiltinOperator.PADV2,
    BuiltinOperator.SELECT,
    BuiltinOperator.SELECT_V2,
}


def wide_scopes(graph: Path) -> list[str]:
    """Of the layers whose weights FP16 cannot hold."""
    flat = Flatbuffer(flatbuffer_utils.read_model(str(graph)))
    return [
        get_op_scope(operator, flat.main.tensors)
        for operator in flat.main.operators
        for values in map(flat.values, operator.inputs[FACTORS.get(flat.code(operator), slice(0))])
        if values is not None and is_beyond_float16(values)
    ]


def float_scopes(graph: Path, float_head: bool) -> list[str]:
    """The names by which ai-edge-quantizer's recipes know those operators."""
    model = flatbuffer_utils.read_model(str(graph))
    main = model.subgraphs[0]
    codes = [*map(Flatbuffer(model).code, main.operators)]

    def values(index: Any) -> Any:
        return get_tensor_data(main.tensors[index], model.buffers)

    def step(operator: Any, code: int) -> Step:
        factors = {index: values(index) for index in operator.inputs[FACTORS.get(code, slice(0))]}
        return Step([index for index in operator.inputs if index >= 0], operator.outputs, factors)

    def having(*wanted: int) -> set[int]:
        return {position for position, code in enumerate(codes) if code in wanted}

    def has_lower_constant(step: Step) -> bool:
        rank = np.size(main.tensors[step.outputs[0]].shape)
        constants = (each for each in map(values, step.inputs) if each is not None)
        return any(each.dtype.kind == "f" and 0 < each.ndim < rank for each in constants)

    steps = [*map(step, main.operators, codes)]
    divisions = {n for n in having(BuiltinOperator.DIV) if values(steps[n].inputs[1]) is None}
    exponents = {n: values(steps[n].inputs[1]) for n in having(BuiltinOperator.POW)}
    reciprocals = {
        *having(BuiltinOperator.RSQRT),
        *(n for n in divisions if values(steps[n].inputs[0]) is not None),
        *(n for n, each in exponents.items() if each is not None and (each < 0).any()),
    }
    # Converters write Softplus as log(1 + e^x), where one large e^x would round the rest to 0.
    powers = {steps[n].outputs[0] for n in having(BuiltinOperator.EXP)}
    softplus = {n for n, each in enumerate(steps) if not powers.isdisjoint(each.inputs)}
    sums = {steps[n].outputs[0] for n in softplus}
    logarithms = {n for n in having(BuiltinOperator.LOG) if steps[n].inputs[0] not in sums}
    # Of a fused LSTM, whose kernel takes no copy in their place.
    states = {index for index, tensor in enumerate(main.tensors) if tensor.isVariable}
    positions = {
        *softplus,
        *find_sensitive(
            steps, having(BuiltinOperator.SOFTMAX), divisions | logarithms, reciprocals
        ),
        *(
            n
            for n, each in enumerate(steps)
            if not states.isdisjoint([*each.inputs, *each.outputs])
        ),
        *downstream(steps, having(*SELECTIONS)),
        *(n for n in having(*ONE_SCALE) if has_lower_constant(steps[n])),
        *(find_head(steps, main.inputs) if float_head else []),
    }
    return [get_op_scope(main.operators[position], main.tensors) for position in sorted(positions)]
