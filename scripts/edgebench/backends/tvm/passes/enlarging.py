"""The Resize of a feature pyramid, which TVM would only carry out channels-first."""

from dataclasses import replace

import numpy as np

from edgebench.backends.tvm.graph import BYTES, FLOATS, Graph, Node
from edgebench.backends.tvm.kernels.copies import Enlargement
from edgebench.backends.tvm.kernels.window import Window
from edgebench.graph.decompositions import REPEATING


def only_repeats(graph: Graph, resize: Node) -> bool:
    given = resize.attributes.get
    placing = given("coordinate_transformation_mode", b"half_pixel")
    way = placing, given("nearest_mode", b"round_prefer_floor")
    if given("mode", b"nearest") != b"nearest" or way not in REPEATING:
        return False
    if not graph.is_static(resize) or graph.dtypes[resize.output] not in (*FLOATS, *BYTES):
        return False
    old, new = np.array(graph.shapes[resize.inputs[0]]), np.array(graph.shapes[resize.output])
    scales = graph.constants.get(resize.input(2), np.ones(0))
    is_whole = not (new % old).any() and not (scales % 1).any()
    return len(old) > 2 and is_whole and bool((new[:2] == old[:2]).all()) and graph.opset > 10


def select_enlargements(graph: Graph) -> None:
    for node in graph.take_nodes():
        if node.op != "Resize" or not only_repeats(graph, node):
            graph.nodes.append(node)
            continue
        batch, channels, *size = graph.shapes[node.output]
        spatial, last = range(2, len(size) + 2), len(size) + 1
        window = Window.dense(batch, graph.shapes[node.inputs[0]][2:], (1,) * len(size))
        kernel = Enlargement(replace(window, output=tuple(size)), fill=None)
        source = graph.transpose(node.inputs[0], (0, *spatial, 1))
        shape = (batch, *size, channels)
        result = graph.append("Kernel", [source], shape, origins=node.origins, kernel=kernel)
        back = {"perm": [0, last, *range(1, last)]}
        graph.nodes.append(Node("Transpose", [result], node.outputs, back))
