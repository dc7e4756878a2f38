"""The forms that onnx2tf refuses or misreads, written in others."""

from pathlib import Path

import numpy as np
import onnx

from edgebench.graph.spellings.common import COMMON
from edgebench.graph.spellings.windows import without_same_lower
from edgebench.graph.spellings.writer import Spelling, Writer, respell

NEAR_ZERO = 1e-5


def _as_maximum(identity: Writer) -> None:
    """It drops an Identity by renaming its input, and forgets that tensor's other readers."""
    if identity.dtype != "bool":
        identity.add("Max", *identity.inputs * 2)


def _keeping_epsilon(node: Writer) -> None:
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


def _with_two_axes(pool: Writer) -> None:
    """Over one axis, it miscounts the padding that a mean leaves out."""
    given = pool.settings
    if len(pool.before) != 3 or not any(given.get("pads", [])):
        return
    changes = {
        key: [1, *given[key]] for key in given.keys() & {"kernel_shape", "strides", "dilations"}
    }
    changes["pads"] = [number for each in given["pads"] for number in (0, each)]
    rows = pool.add("Reshape", pool.inputs[0], np.insert(pool.before, 2, 1))
    pool.add("Reshape", pool.again(rows, **changes), pool.after)


def respell_for_onnx2tf(model: onnx.ModelProto, weights_in: Path) -> None:
    respell(model, weights_in, SPELLINGS)
    respell(model, weights_in, {"AveragePool": _with_two_axes})  # now with explicit padding


SPELLINGS: dict[str, Spelling] = {
    **COMMON,
    "Clip": _keeping_epsilon,
    "Conv": without_same_lower,
    "Identity": _as_maximum,
    "Max": _keeping_epsilon,
}
