"""Which node answers for each rounding: the one whose weights or results are rounded.

Toolchains put a tensor's Q/DQ pair after its writer, after an activation and a pooling, or before
each reader. Going back to the node that computed the values gives one answer for all of them.
"""

from collections.abc import Mapping

from edgebench.quantization.sensitivity.network import FORWARDING, Network
from edgebench.quantization.sensitivity.roundings import Reading, Rounding


def owners_of(network: Network) -> dict[str, str]:
    """Of each tensor but the weights. An input goes with the first node that computes on it."""
    inputs = {name: name for name in network.first_batch}  # and the tensors that only forward one
    owners: dict[str, str] = {}
    for node in network.nodes:
        source = node.input[0] if node.op_type in FORWARDING else ""
        results = [*filter(None, node.output)]
        if source in inputs:
            inputs |= dict.fromkeys(results, inputs[source])
            continue
        owners |= dict.fromkeys(results, owners.get(source, node.name))
        for name in inputs.keys() & network.operands[node.name]:
            owners.setdefault(inputs[name], node.name)
    first = network.nodes[0].name
    return owners | {name: owners.get(origin, first) for name, origin in inputs.items()}


def by_owner(
    network: Network, owners: Mapping[str, str], roundings: Mapping[Reading, Rounding]
) -> dict[str, dict[Reading, Rounding]]:
    results = {node.name: next(filter(None, node.output)) for node in network.nodes}
    shares: dict[str, dict[Reading, Rounding]] = {}
    for reading, rounding in roundings.items():
        is_weights = reading.tensor in network.weights
        tensor = results.get(reading.node, "") if is_weights else reading.tensor
        if tensor in owners:
            shares.setdefault(owners[tensor], {})[reading] = rounding
    return shares
