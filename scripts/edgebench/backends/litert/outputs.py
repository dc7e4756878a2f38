"""Gives a tensor of its own to each output that other operators read too.

ai-edge-quantizer turns an output back into floats for all its readers, so that a softmax after
logits that are also an output would take float bytes for integers.
"""

import copy
from pathlib import Path
from typing import Any

from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

from edgebench.backends.litert.flatbuffer import Flatbuffer, append


def with_outputs_apart(graph: Path, scratch: Path) -> Path:
    """`graph` if it needs no change, else `scratch`, where the changed model is."""
    model = flatbuffer_utils.read_model(str(graph))
    main = model.subgraphs[0]
    read = {index for operator in main.operators for index in operator.inputs}
    copies = {index: _reshaped_to_itself(model, index) for index in main.outputs if index in read}
    if not copies:
        return graph
    main.outputs = [copies.get(index, index) for index in main.outputs]
    for output in model.signatureDefs[0].outputs:
        output.tensorIndex = copies.get(output.tensorIndex, output.tensorIndex)
    flatbuffer_utils.write_model(model, str(scratch))
    return scratch


def _reshaped_to_itself(model: Any, index: int) -> int:
    main = model.subgraphs[0]
    result = copy.copy(main.tensors[index])
    result.name += b"_output"
    shape = Flatbuffer(model).add_lengths(result.name + b"_shape", result.shape)
    reshape = schema.BuiltinOperator.RESHAPE
    code = schema.OperatorCodeT(deprecatedBuiltinCode=reshape, builtinCode=reshape)
    operator = schema.OperatorT(
        opcodeIndex=append(model.operatorCodes, code),
        inputs=[index, shape],
        outputs=[append(main.tensors, result)],
    )
    main.operators.append(operator)
    return operator.outputs[0]
