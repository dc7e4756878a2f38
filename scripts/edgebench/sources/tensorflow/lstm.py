"""TFLite's fused LSTM, which tf2onnx lacks, as it runs from a state of zeros.

It is unrolled, because ONNX's own LSTM cannot clip the cell's state, which TFLite's does.
"""

from typing import Any

from ai_edge_litert import schema_py_generated as schema

from edgebench.errors import Unsupported

# Positions among its inputs. Each group of four is of the input, forget, cell and output gates.
OPERANDS = (0, *range(1, 5), *range(5, 9), *range(12, 16))  # x, W, R and the biases
STATES = (18, 19)
ABSENT = -1
NOTE = (
    "LiteRT's fused LSTM starts each run from a state of zeros. The other backends get it "
    "unrolled into its steps."
)


def fused_lstms(model: Any) -> list[Any]:
    fused = schema.BuiltinOperator.UNIDIRECTIONAL_SEQUENCE_LSTM
    codes = [max(each.builtinCode, each.deprecatedBuiltinCode) for each in model.operatorCodes]
    return [each for each in model.subgraphs[0].operators or [] if codes[each.opcodeIndex] == fused]


def states_of(model: Any) -> set[int]:
    return {int(lstm.inputs[position]) for lstm in fused_lstms(model) for position in STATES}


def keep_operands(model: Any) -> None:
    """tf2onnx drops absent inputs, which moves the others, and knows no state."""
    for lstm in fused_lstms(model):
        present = {position for position, tensor in enumerate(lstm.inputs) if tensor != ABSENT}
        options = lstm.builtinOptions
        is_plain = options.fusedActivationFunction == schema.ActivationFunctionType.TANH
        if present != {*OPERANDS, *STATES} or not is_plain or options.diagonalRecurrentTensors:
            raise Unsupported(
                "its fused LSTM is not of Keras's kind: it has peepholes, a projection, layer "
                "normalization, coupled gates or another activation than tanh"
            )
        lstm.inputs, lstm.intermediates = [lstm.inputs[position] for position in OPERANDS], None


def unroll(add: Any) -> str:
    """`add` is an `operators.Builder`."""
    x, *weights = add.node.input
    of_input, of_state, biases = weights[:4], weights[4:8], weights[8:]
    time_axis = 0 if add.node.get_attr_value("time_major") else 1
    *leading, depth = add.graph.get_shape(x)
    clip = add.node.get_attr_value("cell_clip")

    rows = add("Reshape", x, [-1, depth])
    gates = [add("Gemm", rows, *pair, transB=1) for pair in zip(of_input, biases, strict=True)]
    sequence = add("Reshape", add("Concat", *gates, axis=1), [*leading, -1])
    recurrent = add("Concat", *of_state, axis=0)
    outputs: list[str] = []
    cell = None
    for step in add.split(sequence, leading[time_axis], time_axis):
        sums = add("Squeeze", step, [time_axis])
        if outputs:
            sums = add("Add", sums, add("Gemm", outputs[-1], recurrent, transB=1))
        admit, forget, candidate, emit = add.split(sums, 4, axis=1)
        news = add("Mul", add("Sigmoid", admit), add("Tanh", candidate))
        cell = add("Add", add("Mul", add("Sigmoid", forget), cell), news) if cell else news
        if 0 < clip < len(outputs) + 1:  # it grows by at most 1 a step
            cell = add("Clip", cell, -clip, clip)
        outputs.append(add("Mul", add("Sigmoid", emit), add("Tanh", cell)))
    steps = [add("Unsqueeze", each, [time_axis]) for each in outputs]
    return str(add("Concat", *steps, axis=time_axis))
