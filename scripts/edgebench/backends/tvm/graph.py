"""An ONNX graph with static shapes, in a form that is easy to rewrite."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper

from edgebench.graph import storage
from edgebench.graph.macs import multiplies
from edgebench.graph.structure import attributes_of, opset_of, scopes

Array = NDArray[Any]
Shape = tuple[int, ...]

FLOATS = ("float32", "float16")  # a graph for a CPU has been widened to the first
BYTES = ("uint8", "int8")


@dataclass(eq=False)
class Node:
    op: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any] = field(default_factory=dict)
    origins: tuple[str, ...] = ()  # the ONNX nodes whose work it does; none if a pass added it

    @property
    def output(self) -> str:
        return self.outputs[0]

    @property
    def channels_first(self) -> bool:
        """Of a kernel's source and result."""
        return self.attributes.get("channels_first", False)

    def input(self, position: int) -> str:
        """The name of an optional input, empty when it is left out."""
        return self.inputs[position] if position < len(self.inputs) else ""

    def reads(self) -> list[str]:
        """The inputs, and whatever the branches of an If take from the enclosing graph."""
        branches = [a for a in self.attributes.values() if isinstance(a, onnx.GraphProto)]
        nested = [node for branch in branches for body in scopes(branch) for node in body.node]
        return [*self.inputs, *(name for node in nested for name in node.input)]


class Graph:
    """Nodes in running order. A tensor whose shape is not static is missing from `shapes`."""

    def __init__(self, model: onnx.ModelProto, weights_in: Path) -> None:
        body = model.graph
        self.opset = opset_of(model) or 0
        self.constants: dict[str, Array] = {}
        self.shapes: dict[str, Shape] = {}
        self.dtypes: dict[str, str] = {}
        self._serial = count()
        for tensor in body.initializer:
            self.set_constant(tensor.name, storage.values(tensor, weights_in))
        for value in (*body.input, *body.value_info, *body.output):
            self._read_type(value)
        self.inputs = [value.name for value in body.input if value.name not in self.constants]
        self.outputs = [value.name for value in body.output]
        self.products = {node.name for node in body.node if multiplies(node)}
        self.nodes: list[Node] = []
        for node in map(_read_node, body.node):
            if node.op == "Constant" and "value" in node.attributes:
                self.set_constant(node.output, storage.values(node.attributes["value"], weights_in))
            else:
                self.nodes.append(node)

    def _read_type(self, value: onnx.ValueInfoProto) -> None:
        tensor = value.type.tensor_type
        if tensor.HasField("shape") and all(dim.dim_value > 0 for dim in tensor.shape.dim):
            self.shapes[value.name] = tuple(dim.dim_value for dim in tensor.shape.dim)
            self.dtypes[value.name] = helper.tensor_dtype_to_np_dtype(tensor.elem_type).name

    def set_constant(self, name: str, value: Array) -> None:
        self.constants[name] = value
        self.shapes[name], self.dtypes[name] = value.shape, value.dtype.name

    def new_constant(self, value: Array) -> str:
        name = self.new_tensor(value.shape, value.dtype.name)
        self.constants[name] = value
        return name

    def new_tensor(self, shape: Sequence[int], dtype: str) -> str:
        name = f"edgebench_{next(self._serial)}"
        self.shapes[name], self.dtypes[name] = tuple(shape), dtype
        return name

    def append(
        self,
        op: str,
        inputs: list[str],
        shape: Sequence[int],
        dtype: str = "",
        origins: tuple[str, ...] = (),
        **attributes: Any,
    ) -> str:
        """Adds a node and names its output, which by default has the type of its first input."""
        output = self.new_tensor(shape, dtype or self.dtypes[inputs[0]])
        self.nodes.append(Node(op, list(inputs), [output], attributes, origins))
        return output

    def transpose(self, name: str, order: Sequence[int]) -> str:
        shape = [self.shapes[name][axis] for axis in order]
        return self.append("Transpose", [name], shape, perm=list(order))

    def reshape(self, name: str, shape: Shape) -> str:
        if self.shapes[name] == shape:
            return name
        return self.append("Reshape", [name, self.new_constant(np.array(shape, "int64"))], shape)

    def take_nodes(self) -> list[Node]:
        """Empties the graph, for a pass that puts back each node or its replacement."""
        nodes, self.nodes = self.nodes, []
        return nodes

    def is_static(self, node: Node) -> bool:
        return all(name in self.shapes for name in (*node.inputs, *node.outputs) if name)

    def channels(self, kernel: Node, name: str) -> int:
        """Of a tensor in that kernel's layout."""
        return self.shapes[name][1 if kernel.channels_first else -1]

    def producer(self, name: str, op: str) -> Node | None:
        """The node that computes `name`, if it is an `op`."""
        return next((n for n in reversed(self.nodes) if n.op == op and name in n.outputs), None)

    def readers(self) -> dict[str, set[Node]]:
        readers: dict[str, set[Node]] = defaultdict(set)
        for node in self.nodes:
            for name in node.reads():
                readers[name].add(node)
        return readers

    def signature(self) -> dict[str, Any]:
        """What the runtime needs in order to call the compiled function."""
        inputs = [
            {"name": n, "shape": self.shapes[n], "dtype": self.dtypes[n]} for n in self.inputs
        ]
        return {"inputs": inputs, "outputs": self.outputs}

    def prune(self) -> None:
        """Drops the nodes and constants that no output depends on."""
        needed = set(self.outputs)
        for node in reversed(self.take_nodes()):
            if needed.intersection(filter(None, node.outputs)):
                needed.update(node.reads())
                self.nodes.append(node)
        self.nodes.reverse()
        self.constants = {name: value for name, value in self.constants.items() if name in needed}


def origins_of(nodes: Iterable[Node]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for node in nodes for name in node.origins))


def _read_node(node: onnx.NodeProto) -> Node:
    origins = (node.name,) if node.name else ()
    return Node(node.op_type, list(node.input), list(node.output), attributes_of(node), origins)
