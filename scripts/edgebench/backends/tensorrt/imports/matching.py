"""Which of the model's nodes each layer of a log stands for.

A log often comes from another export of the network, whose nodes have other names.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from edgebench.analysis.layers.network import Network
from edgebench.backends.tensorrt.layers import computes, is_subgraph
from edgebench.backends.tensorrt.logs.exports import Layer
from edgebench.backends.tensorrt.nodes import Node
from edgebench.backends.tensorrt.tracing import held_by_name
from edgebench.graph.structure import reads

Held = dict[str, list[str]]  # the names of each layer's nodes


class Family(NamedTuple):
    plural: str
    operators: tuple[str, ...]
    named: str  # how exporters end the name of one


CONVOLUTIONS = Family(
    "convolutions", ("Conv", "ConvTranspose"), r"conv(olution(al)?|transpose|[123]d)?[_\d\]]*$"
)
PRODUCTS = Family("matrix products", ("Gemm", "MatMul"), r"(gemm|matmul|linear|fc)[_\d]*$")


class Found(NamedTuple):
    layer: str
    name: str  # the part of the layer's name that is the operator's


def match(layers: Sequence[Layer], network: Network) -> tuple[Held, list[str]]:
    """Also gives the notes that say how."""
    nodes = [
        Node(name, network.macs[name], tuple(filter(None, map(network.makers.get, reads(node)))))
        for name, node in network.nodes.items()
    ]
    held = held_by_name(nodes, layers)
    named = {name for names in held.values() for name in names}
    family = CONVOLUTIONS if _members(network, CONVOLUTIONS) else PRODUCTS
    ours, theirs = _members(network, family), _found(layers, family)
    # Exporters count alike, so a few names such as Conv_0 may agree by chance.
    if named and (named.issuperset(ours) or all(each.layer in held for each in theirs)):
        return held, ["Layers were matched to the model's nodes by name."]
    if not ours or len(ours) != len(theirs):
        return {}, [
            "Layers have no MACs: their names are not the model's, and they show "
            f"{len(theirs)} {family.plural} where the model has {len(ours)}."
        ]
    return _by_order(layers, network)


def _by_order(layers: Sequence[Layer], network: Network) -> tuple[Held, list[str]]:
    held: Held = {}
    notes = []
    for family in (CONVOLUTIONS, PRODUCTS):
        ours, theirs = _members(network, family), _found(layers, family)
        if not ours or len(ours) != len(theirs):
            continue
        order = "in which they ran; on parallel branches, that may swap them"
        if numbered := _by_number(theirs):
            theirs, order = numbered, "of the numbers in their names"
        for found, name in zip(theirs, ours, strict=True):
            held.setdefault(found.layer, []).append(name)
        notes.append(
            f"The log's names are not the model's, so its {family.plural} ({len(ours)} in both) "
            f"were matched by the order {order}."
        )
    return held, notes


def _by_number(found: list[Found]) -> list[Found] | None:
    """TensorRT interleaves branches, but exporters number nodes in the order of the graph."""
    parts = [re.fullmatch(r"(\D*)(\d+)(\D*)", each.name) for each in found]
    numbers = {int(part[2]): each for part, each in zip(parts, found, strict=True) if part}
    if len(numbers) < len(found) or len({(part[1], part[3]) for part in parts if part}) > 1:
        return None
    return [numbers[number] for number in sorted(numbers)]


def _members(network: Network, family: Family) -> list[str]:
    return [name for name, node in network.nodes.items() if node.op_type in family.operators]


def _found(layers: Sequence[Layer], family: Family) -> list[Found]:
    """` || ` joins operators that run side by side, and ` + ` what is fused into each."""
    found = []
    for layer in layers:
        if computes(layer) and not is_subgraph(layer):
            for branch in re.sub(r"_myl\d+_\d+$", "", layer.name).split(" || "):
                names = [n for n in branch.split(" + ") if re.search(family.named, n, re.I)]
                found += [Found(layer.name, name) for name in names[:1]]
    return found
