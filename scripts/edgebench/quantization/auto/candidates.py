"""Ever larger sets of nodes in float: each removes the most noise for the time that it adds.

Time is counted and not measured, so one choice serves every backend and device.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from edgebench.quantization.auto.float_model import Subject
from edgebench.quantization.auto.layer_sensitivity import Nodes
from edgebench.quantization.sensitivity.network import is_float
from edgebench.quantization.sensitivity.trials import MACS_PER_VALUE


class Candidate(NamedTuple):
    kept: Nodes
    noise: float  # that is left
    work: int  # in float


class Work:
    """In MACs: of the nodes in float, and of converting the tensors between them and the rest."""

    def __init__(self, subject: Subject) -> None:
        network, self._always = subject.network, subject.always_float
        self._own: dict[str, int] = {}
        self._tensors: dict[str, list[str]] = {}
        self._touching = defaultdict(set)
        for node in network.nodes:
            names = (
                n for n in [*network.operands[node.name], *node.output] if n not in network.weights
            )
            self._tensors[node.name] = [n for n in names if is_float(network.example.get(n))]
            for name in self._tensors[node.name]:
                self._touching[name].add(node.name)
        self._writing = {
            n: MACS_PER_VALUE * int(np.size(network.example[n])) for n in self._touching
        }
        for node in network.nodes:
            written = sum(self._writing.get(name, 0) for name in node.output)
            self._own[node.name] = subject.macs.get(node.name, 0) + written
        self.whole = sum(self._own.values())

    def added(self, nodes: Nodes, to: Nodes = frozenset()) -> int:
        before = to | self._always
        new = nodes.intersection(self._own) - before
        after = before | new
        conversions = sum(
            self._writing[name] * (self._is_mixed(name, after) - self._is_mixed(name, before))
            for name in {name for node in new for name in self._tensors[node]}
        )
        return sum(self._own[node] for node in new) + conversions

    def _is_mixed(self, tensor: str, in_float: Nodes) -> bool:
        return 0 < len(self._touching[tensor] & in_float) < len(self._touching[tensor])


def find_candidates(sensitivity: dict[Nodes, float], subject: Subject) -> list[Candidate]:
    """From no node in float, to the last set that leaves a product in INT8."""
    work = Work(subject)
    left = {nodes - subject.always_float: 0.0 for nodes in sensitivity}
    for nodes, noise in sensitivity.items():
        left[nodes - subject.always_float] += noise
    candidates = [Candidate(frozenset(), sum(left.values()), 0)]

    def worth(nodes: Nodes) -> float:
        kept = candidates[-1].kept | nodes
        spared = sum(noise for others, noise in left.items() if others <= kept)
        return spared / max(work.added(nodes, candidates[-1].kept), 1)

    while left:
        kept = candidates[-1].kept | max(left, key=worth)
        if not subject.int8_share(kept):
            break
        left = {nodes: noise for nodes, noise in left.items() if not nodes <= kept}
        candidates.append(Candidate(kept, sum(left.values()), work.added(kept)))
    return candidates
