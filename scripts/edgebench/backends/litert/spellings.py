"""The forms that onnx2tf refuses or misreads, written in others."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edgebench.graph.decompositions import COMMON, without_same_lower
from edgebench.graph.rewriter import Rewrite, Rewriter, rewrite_nodes

NEAR_ZERO = 1e-5
LAST_STEPS = {b"forward": [-1], b"reverse": [0], b"bidirectional": [-1, 0]}


def _as_maximum(identity: Rewriter) -> None:
    """It drops an Identity by renaming its input, and forgets that tensor's other readers."""
    if identity.dtype != "bool":
        identity.add("Max", *identity.inputs * 2)


def _keeping_epsilon(node: Rewriter) -> None:
    """It takes a lower limit near 0, such as that of `F.normalize`, for a ReLU's."""
    place = 0 if node.op_type == "Max" and node.values(0) is not None else 1
    least = node.values(place)
    if least is None or least.size > 1 or not 0 < abs(least.item()) < NEAR_ZERO:
        return
    raised = node.add(
        "Add", node.add("Relu", node.add("Sub", node.inputs[1 - place], least)), least
    )
    if others := [*filter(None, node.inputs[2:])]:
        node.add("Min" if node.op_type == "Clip" else "Max", raised, *others)


def _with_two_axes(pool: Rewriter) -> None:
    """Over one axis, it misplaces uneven padding."""
    given = pool.settings
    if len(pool.before) != 3 or not any(given.get("pads", [])):
        return
    changes = {
        key: [1, *given[key]] for key in given.keys() & {"kernel_shape", "strides", "dilations"}
    }
    changes["pads"] = [number for each in given["pads"] for number in (0, each)]
    rows = pool.add("Reshape", pool.inputs[0], np.insert(pool.before, 2, 1))
    pool.add("Reshape", pool.again(rows, **changes), pool.after)


def _last_states_from_steps(graph: onnx.GraphProto) -> None:
    """It reads a fused layer's last state from a variable, possibly before the layer has run."""
    for position, node in reversed(list(enumerate(graph.node))):
        given = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        has_lengths, last = any(node.input[4:5]), "".join(node.output[1:2])
        if node.op_type not in ("LSTM", "RNN") or not last or has_lengths or given.get("layout"):
            continue
        if any(node.output[2:]):  # with its cell state too, the layer is unrolled
            continue
        node.output[:] = [node.output[0] or f"{last}_steps"]
        ends = LAST_STEPS[given.get("direction", b"forward")]
        added = []
        for way, step in enumerate(ends):
            source = node.output[0]
            for name, index in ((f"{last}_step{way}", step), (f"{last}_way{way}", [way])):
                graph.initializer.append(numpy_helper.from_array(np.array(index), f"{name}_index"))
                added.append(helper.make_node("Gather", [source, f"{name}_index"], [name], name))
                source = name
        ways = [each.output[0] for each in added[1::2]]
        if len(ways) > 1:
            added.append(helper.make_node("Concat", ways, [last], f"{last}_ways", axis=0))
        else:
            added[-1].output[0] = last
        for each in reversed(added):
            graph.node.insert(position + 1, each)


def respell_for_onnx2tf(model: onnx.ModelProto, weights_in: Path) -> None:
    _last_states_from_steps(model.graph)
    rewrite_nodes(model, weights_in, SPELLINGS)
    # The pools' padding is explicit by now.
    rewrite_nodes(model, weights_in, dict.fromkeys(("AveragePool", "MaxPool"), _with_two_axes))


SPELLINGS: dict[str, Rewrite] = {
    **COMMON,
    "Clip": _keeping_epsilon,
    "Conv": without_same_lower,
    "Identity": _as_maximum,
    "Max": _keeping_epsilon,
}
