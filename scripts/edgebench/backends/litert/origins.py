"""The ONNX node from which each operator came. Converters rename freely, but keep the structure."""

import math
from collections.abc import Iterable
from difflib import SequenceMatcher

import onnx

from edgebench.analysis.layers.network import Network
from edgebench.backends.litert.operators import (
    CONVERSIONS,
    PRODUCTS,
    Operator,
    result_of,
    stands_for,
)
from edgebench.backends.litert.readback import macs_of
from edgebench.graph.macs import multiplies

Lineage = frozenset[str]  # the nearest products from whose results a tensor is computed


def origins_of(operators: list[Operator], network: Network) -> dict[int, str]:
    """By position. An operator that a converter added has none."""
    free = _lineages(network)
    lineages: dict[int, Lineage] = {}
    origins = {}
    for position, operator in enumerate(operators):
        read = [lineages.get(each["index"], frozenset()) for each in operator["inputs"] if each]
        lineage = frozenset[str]().union(*read)
        candidates = _candidates(operator, lineage, free, network)
        if candidates:
            origins[position] = name = _most_alike(operator, candidates)
            del free[name]
            if operator["op"] in PRODUCTS:
                lineage = frozenset([name])
        lineages |= {each["index"]: lineage for each in operator["outputs"] if each}
    return origins


def _lineages(network: Network) -> dict[str, Lineage]:
    """Of each node's inputs."""
    of_tensors: dict[str, Lineage] = {}
    of_nodes = {}
    for name, node in network.nodes.items():
        lineage = frozenset[str]().union(*(of_tensors.get(each, ()) for each in node.input))
        of_nodes[name] = lineage
        of_tensors |= dict.fromkeys(node.output, frozenset([name]) if multiplies(node) else lineage)
    return of_nodes


def _candidates(
    operator: Operator, lineage: Lineage, free: dict[str, Lineage], network: Network
) -> list[onnx.NodeProto]:
    op = operator["op"]
    in_place = [network.nodes[name] for name in free if free[name] == lineage]
    if op in PRODUCTS:
        macs = sum(macs_of([operator]).values())
        as_large = [network.nodes[name] for name in free if network.macs[name] == macs]
        both = [node for node in in_place if network.macs[node.name] == macs]
        return both or as_large or [*filter(multiplies, in_place)]
    if op in CONVERSIONS or not (result := result_of(operator)):
        return []
    size = math.prod(result["shape"])
    return [
        node for node in in_place if stands_for(op, node.op_type) and _size(node, network) == size
    ]


def _size(node: onnx.NodeProto, network: Network) -> int | None:
    result = network.tensors.get(node.output[0])
    return math.prod(n or 0 for n in result.shape) if result else None


def _most_alike(operator: Operator, nodes: list[onnx.NodeProto]) -> str:
    """Names decide between twins, such as a query's and a key's projection; then their order."""
    tensors = [each for each in [*operator["outputs"][:1], *operator["inputs"][1:2]] if each]

    def likeness(node: onnx.NodeProto) -> float:
        names = [node.name, *node.output[:1], *node.input[1:2]]
        return sum(_likeness(tensor["name"].split(";"), names) for tensor in tensors)

    return (max(nodes, key=likeness) if len(nodes) > 1 else nodes[0]).name


def _likeness(ours: Iterable[str], theirs: list[str]) -> float:
    return max(
        SequenceMatcher(None, one, part, autojunk=False).ratio()
        for one in ours
        for other in theirs
        for part in other.split(";")
    )
