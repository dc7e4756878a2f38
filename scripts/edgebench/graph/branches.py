"""An If that the fixed shapes and the constants decide gives way to the branch that it takes.

onnxsim leaves them, few compilers take them, and ONNX Runtime's own inlining can crash.
"""

from pathlib import Path

import onnx

from edgebench.api.tensors import Tensors
from edgebench.graph import storage
from edgebench.graph.interface import DATA_DEPENDENT
from edgebench.graph.session import open_plain
from edgebench.graph.structure import drop_unread_weights, reads, scopes

OF_SHAPE = {"Shape", "Size"}
# Their outputs' shapes follow from the values of inputs after the first, or of any.
SHAPED_BY_LATER_INPUTS = {
    *("Reshape", "Slice", "Expand", "Tile", "Pad", "Resize", "Upsample", "TopK", "Split"),
    *("Squeeze", "Unsqueeze", "OneHot", "SequenceAt", "SplitToSequence"),
}
SHAPED_BY_ANY_INPUT = {"Range", "ConstantOfShape"}
RANDOM = ("Random", "Bernoulli", "Multinomial")


def inline_decided_branches(file: Path, inputs: Tensors) -> None:
    """In place. `inputs` are any on which the graph runs."""
    model = storage.load_structure(file)
    graph, probe = model.graph, file.with_name("conditions.onnx")
    while decided := _decided(graph):
        outputs = len(graph.output)
        asked = {graph.node[n].input[0] for n in decided} - {each.name for each in graph.output}
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in asked)
        probe.write_bytes(model.SerializeToString())  # shares the weights beside it, if any
        del graph.output[outputs:]
        values = open_plain(probe)(inputs)
        for position in reversed(decided):
            _inline(graph, position, bool(values[graph.node[position].input[0]].item()))
        drop_unread_weights(graph)
        file.write_bytes(model.SerializeToString())


def _decided(graph: onnx.GraphProto) -> list[int]:
    """The positions of the Ifs whose conditions are the same for all inputs."""
    varying, unshaped, found = {value.name for value in graph.input}, set[str](), []
    for position, node in enumerate(graph.node):
        op, read = node.op_type, reads(node)
        if op == "If" and node.input[0] not in varying:
            found.append(position)
        sizing = read if op in SHAPED_BY_ANY_INPUT else read[1:] * (op in SHAPED_BY_LATER_INPUTS)
        if op in DATA_DEPENDENT or unshaped.intersection(read) or varying.intersection(sizing):
            unshaped.update(filter(None, node.output))
            varying.update(filter(None, node.output))
        elif op.startswith(RANDOM) or (op not in OF_SHAPE and varying.intersection(read)):
            varying.update(filter(None, node.output))
    return found


def _inline(graph: onnx.GraphProto, position: int, condition: bool) -> None:
    node = graph.node.pop(position)
    wanted = "then_branch" if condition else "else_branch"
    branch = next(each.g for each in node.attribute if each.name == wanted)
    taken = {name for scope in scopes(graph) for name in _defined(scope)} | set(node.output)
    _rename(branch, taken)
    links = [
        onnx.helper.make_node("Identity", [inner.name], [outer])
        for inner, outer in zip(branch.output, node.output, strict=True)
        if outer
    ]
    graph.initializer.extend(branch.initializer)
    for offset, each in enumerate([*branch.node, *links]):
        graph.node.insert(position + offset, each)
    del graph.value_info[:]
    names = {""}
    for each in graph.node:  # ONNX Runtime refuses two nodes of one name
        while each.name and each.name in names:
            each.name += "_"
        names.add(each.name)


def _defined(scope: onnx.GraphProto) -> set[str]:
    names = {name for node in scope.node for name in node.output if name}
    return names | {each.name for each in [*scope.initializer, *scope.input]}


def _rename(branch: onnx.GraphProto, taken: set[str]) -> None:
    """Two branches may use one name, but a graph cannot."""
    own = {name for scope in scopes(branch) for name in _defined(scope)}
    used, renamed = own | taken, {}
    for name in sorted(own & taken):
        renamed[name] = name
        while renamed[name] in used:
            renamed[name] += "_"
        used.add(renamed[name])
    for scope in scopes(branch):
        for node in scope.node:
            for names in (node.input, node.output):
                names[:] = [renamed.get(name, name) for name in names]
        for named in [*scope.initializer, *scope.input, *scope.output, *scope.value_info]:
            named.name = renamed.get(named.name, named.name)
