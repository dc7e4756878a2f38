"""Products with constant weights as 1×1 convolutions, the only form in which the DLA has them."""

import math

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edgebench.api.tensors import Array
from edgebench.backends.tensorrt.editing import Editor, Nodes, attributes
from edgebench.errors import Failed
from edgebench.graph.session import open_plain

LARGEST_GOOD_BATCH = 16
ACTIVATIONS = ("Relu", "LeakyRelu", "Sigmoid", "Tanh", "Clip")
FLATTENING = ("Flatten", "Reshape", "Squeeze")
TOLERANCES = {"float32": 1e-4, "float16": 1e-2}  # of the largest result


class Convolutions:
    """Creating it rewrites the graph. Each convolution has the name of the product that it was."""

    def __init__(self, editor: Editor) -> None:
        self.rewritten: list[str] = []
        self.origins: dict[str, str] = {}  # each new tensor has the values of an old one
        self._editor = editor
        # Matrices that also exist as [rows, columns, 1, 1]. Reshaping them would leave the DLA.
        self._as_image: dict[str, str] = {}
        editor.rewrite(self._replacement)

    def _replacement(self, node: onnx.NodeProto) -> Nodes | None:
        if node.op_type in FLATTENING:
            flat = self._editor.shape(node.output[0])
            if flat and len(flat) == 2 and self._editor.shape(node.input[0]) == [*flat, 1, 1]:
                self._as_image[node.output[0]] = node.input[0]
        elif node.op_type in ACTIVATIONS and node.input[0] in self._as_image:
            inputs = [self._as_image[node.input[0]], *node.input[1:]]
            return self._ending(node, node.op_type, inputs, True, **attributes(node))
        elif node.op_type in ("Gemm", "MatMul") and (parameters := self._parameters(node)):
            return self._convolution(node, parameters)
        return None

    def _parameters(self, node: onnx.NodeProto) -> list[Array]:
        """The filters and any bias. Empty if no convolution can do this product."""
        editor, settings = self._editor, attributes(node)
        source, *constants = filter(None, node.input)
        if not editor.weights.keys() >= set(constants) or settings.get("transA"):
            return []
        if not (editor.shape(source) and editor.shape(node.output[0])):
            return []
        matrix, *biases = map(editor.values, constants)
        if matrix.ndim != 2 or matrix.dtype.name not in TOLERANCES:
            return []
        if any(math.prod(bias.shape[:-1]) > 1 for bias in biases):  # it differs from row to row
            return []
        filters = (matrix if settings.get("transB") else matrix.T) * settings.get("alpha", 1)
        biases = [np.resize(bias, len(filters)) * settings.get("beta", 1) for bias in biases]
        return [np.ascontiguousarray(filters[..., None, None]), *biases]

    def _convolution(self, node: onnx.NodeProto, parameters: list[Array]) -> Nodes:
        source = node.input[0]
        *leading, columns = self._editor.shape(source) or []
        rows = math.prod(leading)
        rows_are_batch = rows <= LARGEST_GOOD_BATCH or source in self._as_image
        if rows_are_batch:
            before = [self._reshape(node, source, [rows, columns, 1, 1])]
        else:  # they become the width, under the tensor's own batch
            batch = leading[0] if len(leading) > 1 else 1
            before = [self._reshape(node, source, [batch, 1, rows // batch, columns])]
            before.append(self._step(node, "Transpose", [*before[0].output], perm=[0, 3, 1, 2]))
        constants = [self._editor.constant(f"{node.name}_parameter", each) for each in parameters]
        inputs = [before[-1].output[0], *constants]
        nodes = before + self._ending(node, "Conv", inputs, rows_are_batch, kernel_shape=[1, 1])
        _check(self._editor, node, nodes)
        self.rewritten.append(node.name)
        nodes[len(before)].input[0] = self._as_image.get(source, inputs[0])
        return nodes

    def _ending(
        self,
        node: onnx.NodeProto,
        op_type: str,
        inputs: list[str],
        rows_are_batch: bool,
        **settings: object,
    ) -> Nodes:
        """The node's work on an image, and the way back to its own output."""
        result = node.output[0]
        shape = self._editor.shape(result) or []
        nodes = [self._editor.node(op_type, inputs, f"{node.name}_image", **settings)]
        nodes[0].name = node.name
        self.origins[nodes[0].output[0]] = result
        if rows_are_batch:
            self._as_image[result] = nodes[0].output[0]
        else:
            nodes.append(self._step(node, "Transpose", [*nodes[0].output], perm=[0, 2, 3, 1]))
        nodes.append(self._reshape(node, nodes[-1].output[0], shape))
        nodes[-1].output[0] = result
        return nodes

    def _reshape(self, node: onnx.NodeProto, source: str, shape: list[int]) -> onnx.NodeProto:
        lengths = self._editor.constant(f"{node.name}_shape", np.array(shape, np.int64))
        return self._step(node, "Reshape", [source, lengths])

    def _step(
        self, node: onnx.NodeProto, op_type: str, inputs: list[str], **settings: object
    ) -> onnx.NodeProto:
        step = self._editor.node(op_type, inputs, f"{node.name}_{op_type}", **settings)
        self.origins[step.output[0]] = self.origins.get(inputs[0], inputs[0])
        return step


def _check(editor: Editor, product: onnx.NodeProto, replacement: Nodes) -> None:
    source, result = product.input[0], product.output[0]
    dtype, shape = editor.tensors[source].dtype, editor.shape(source)
    trial = np.random.default_rng(0).normal(size=shape).astype(dtype)
    element = helper.np_dtype_to_tensor_dtype(trial.dtype)

    def computed(nodes: Nodes) -> Array:
        names = {name for node in nodes for name in node.input if name in editor.weights} - {source}
        graph = helper.make_graph(
            nodes,
            "trial",
            [helper.make_tensor_value_info(source, element, shape)],
            [helper.make_empty_tensor_value_info(result)],
            [numpy_helper.from_array(editor.values(name), name) for name in names],
        )
        whole = editor.model
        alone = helper.make_model(
            graph, ir_version=whole.ir_version, opset_imports=whole.opset_import
        )
        return open_plain(alone)({source: trial})[result].astype(np.float32)

    expected, actual = computed([product]), computed(replacement)
    allowed = TOLERANCES[dtype] * np.abs(expected).max()
    if actual.shape != expected.shape or not np.abs(actual - expected).max() <= allowed:
        raise Failed(f"{product.name!r} gives other results as a 1×1 convolution for the DLA")
