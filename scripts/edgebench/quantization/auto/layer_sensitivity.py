"""What each rounding alone does to a graph's answers, and which nodes it takes to spare it."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np

from edgebench.api.backend import RecipeFiles
from edgebench.api.tensors import Tensors
from edgebench.quantization.auto.float_model import Subject
from edgebench.quantization.auto.loss import noise_share
from edgebench.quantization.sensitivity.graphs import read_quantization
from edgebench.quantization.sensitivity.network import FORWARDING, Network
from edgebench.quantization.sensitivity.roundings import CALLER, Reading, Rounding
from edgebench.quantization.sensitivity.trials import affordable_samples

Nodes = frozenset[str]
Roundings = dict[Reading, Rounding]


def measure_sensitivity(
    subject: Subject, graph: Path, quantized: Path, batches: Iterable[Tensors]
) -> dict[Nodes, float]:
    """For sets of nodes, the noise that goes if they are all in float. Noises add up."""
    network = Network(graph, subject.network.first_batch)
    sources = _merged(
        _by_sparing_nodes(network, read_quantization(network, RecipeFiles(quantized)).roundings),
        subject,
    )
    firsts = {next(name for name in subject.names if name in nodes) for nodes in sources}
    sensitivity = dict.fromkeys(sources, 0.0)
    for reference in map(network.run, islice(batches, affordable_samples(network, firsts, 1))):
        for nodes, roundings in sources.items():
            sensitivity[nodes] += _noise(network, reference, roundings, subject.answers)
    return sensitivity


def _by_sparing_nodes(network: Network, roundings: Roundings) -> dict[Nodes, Roundings]:
    """Weights are spared with their node; a tensor only with its writer and all its readers."""
    origins: dict[str, str] = {}  # a tensor that only hands values on shares their rounding
    touching = defaultdict(set)
    for node in network.nodes:
        if node.op_type in FORWARDING:
            origins |= dict.fromkeys(node.output, origins.get(node.input[0], node.input[0]))
        for name in [*network.operands[node.name], *node.output]:
            touching[origins.get(name, name)].add(node.name)
    sources: dict[Nodes, Roundings] = defaultdict(dict)
    for reading, rounding in roundings.items():
        is_weights = reading.tensor in network.weights
        nodes = (
            {reading.node} if is_weights else touching[origins.get(reading.tensor, reading.tensor)]
        )
        sources[frozenset(nodes)][reading] = rounding
    return {nodes: each for nodes, each in sources.items() if nodes}


def _merged(sources: dict[Nodes, Roundings], subject: Subject) -> dict[Nodes, Roundings]:
    """Each costs a trial, so those that take the same products are one, with their activations."""
    by_products: dict[Nodes, Nodes] = {}
    for nodes in sources:
        key = nodes.intersection(subject.macs) or nodes
        by_products[key] = by_products.get(key, nodes) | nodes
    layers = [nodes for key, nodes in by_products.items() if not key.isdisjoint(subject.macs)]
    merged: dict[Nodes, Roundings] = defaultdict(dict)
    for nodes, roundings in sources.items():
        if products := nodes.intersection(subject.macs):
            merged[by_products[products]] |= roundings
        else:
            around = (each for each in layers if nodes <= each)
            merged[min(around, key=len, default=nodes)] |= roundings
    return dict(merged)


def _noise(network: Network, reference: Tensors, roundings: Roundings, answers: list[str]) -> float:
    with np.errstate(all="ignore"):
        changed = {n: values for n, values in network.rerun(reference, roundings) if n in answers}
        for name in answers:
            if rounding := roundings.get(Reading(CALLER, name)):
                changed[name] = rounding(changed.get(name, reference[name]))
        return sum(
            noise_share(values, reference[name]) if values.shape == reference[name].shape else 1.0
            for name, values in changed.items()
        )
