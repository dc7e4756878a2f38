"""Rewrites a TFLite model into an equivalent one that tf2onnx converts well."""

import copy
from typing import Any, NamedTuple

from ai_edge_litert import schema_py_generated as schema

from edgebench.errors import Unsupported
from edgebench.sources.tensorflow.saved_model import distinct

# Among a fused LSTM's inputs. Each group of four is of the input, forget, cell and output gates.
OPERANDS = (0, *range(1, 5), *range(5, 9), *range(12, 16))  # x, W, R and the biases
STATES = (18, 19)
ABSENT = -1


class End(NamedTuple):
    """An input or output."""

    label: Any  # what holds its name: the signature's entry, or else the tensor
    tensor: int

    @property
    def name(self) -> str:
        return (self.label.name or b"").decode()


def named_ends(model: Any) -> tuple[list[End], list[End]]:
    main = model.subgraphs[0]
    for signature in model.signatureDefs or []:
        inputs, outputs = (
            [End(each, each.tensorIndex) for each in side]
            for side in (signature.inputs, signature.outputs)
        )
        return inputs, outputs
    inputs, outputs = (
        [End(main.tensors[index], index) for index in side] for side in (main.inputs, main.outputs)
    )
    return inputs, outputs


def is_constant(model: Any, tensor: Any) -> bool:
    return model.buffers[tensor.buffer].data is not None


def fused_lstms(model: Any) -> list[Any]:
    fused = schema.BuiltinOperator.UNIDIRECTIONAL_SEQUENCE_LSTM
    codes = [max(each.builtinCode, each.deprecatedBuiltinCode) for each in model.operatorCodes]
    return [each for each in model.subgraphs[0].operators or [] if codes[each.opcodeIndex] == fused]


def lstm_states(model: Any) -> set[int]:
    return {int(lstm.inputs[position]) for lstm in fused_lstms(model) for position in STATES}


def prepare_for_onnx(model: Any, allocated_shapes: dict[int, list[int]]) -> None:
    main = model.subgraphs[0]
    inputs, outputs = named_ends(model)
    names = [end.name for end in inputs + outputs]
    main.inputs, main.outputs = [end.tensor for end in inputs], [end.tensor for end in outputs]
    model.signatureDefs = None
    for index, tensor in enumerate(main.tensors):
        tensor.shape = allocated_shapes.get(index, tensor.shape)
        if index in main.inputs:
            tensor.shapeSignature = None
    _keep_lstm_operands(model)
    _make_activations_unsigned(model)
    _name_tensors(main, dict(zip(main.inputs + main.outputs, names, strict=True)))


def _make_activations_unsigned(model: Any) -> None:
    """The same values, with zero points 128 higher: x86 multiplies unsigned by signed bytes, and
    ONNX Runtime leaves a layer in float whose two sides differ. Inputs and outputs stay signed."""
    main = model.subgraphs[0]
    signed = {
        index: copy.deepcopy(tensor)
        for index, tensor in enumerate(main.tensors)
        if tensor.type == schema.TensorType.INT8
        and tensor.quantization
        and tensor.quantization.scale is not None
        and not is_constant(model, tensor)
    }
    for tensor in (main.tensors[index] for index in signed):
        tensor.type = schema.TensorType.UINT8
        tensor.quantization.zeroPoint = tensor.quantization.zeroPoint + 128
    for ends in (main.inputs, main.outputs):
        for position, inner in enumerate(ends):
            if inner not in signed:
                continue
            ends[position] = outer = len(main.tensors)
            main.tensors.append(signed[inner])
            if ends is main.inputs:
                main.operators.insert(0, _requantization(model, outer, inner))
            else:
                main.operators.append(_requantization(model, inner, outer))


def _requantization(model: Any, source: int, result: int) -> Any:
    code = schema.BuiltinOperator.QUANTIZE
    model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code))
    position = len(model.operatorCodes) - 1
    return schema.OperatorT(opcodeIndex=position, inputs=[source], outputs=[result])


def _name_tensors(main: Any, ends: dict[int, str]) -> None:
    """tf2onnx knows tensors by their own names alone, and takes those for distinct."""
    own = ((tensor.name or b"tensor").decode(errors="replace") for tensor in main.tensors)
    for index, name in enumerate(distinct(own, taken=ends.values())):
        main.tensors[index].name = ends.get(index, name).encode()


def _keep_lstm_operands(model: Any) -> None:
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
