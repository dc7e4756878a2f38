"""Gives each kernel the nodes that were fused into it, from the few that its name gives away."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import onnx

from edgebench.analysis.layers.network import Network
from edgebench.graph.macs import multiplies

# What compilers apply to a kernel's result before they store it.
ALWAYS_FUSED = {"Relu", "Clip", "Identity", "QuantizeLinear"}
EPILOGUES = {
    *ALWAYS_FUSED,
    *("LeakyRelu", "Sigmoid", "HardSigmoid", "HardSwish", "Tanh"),
    *("Add", "Sum", "Sub", "Mul", "Div", "BatchNormalization"),
}
GATES = {"Sigmoid", "HardSigmoid"}
SELDOM_KERNELS = {"QuantizeLinear", "DequantizeLinear", "Identity", "Transpose", "Pad"}


@dataclass(frozen=True)
class Clue:
    """What is known of one kernel."""

    node: str | None = None  # one whose work it does
    multiplies: bool = False  # it is a convolution or a matrix product
    last: str | None = None  # the node whose result it stores, where that is certain
    may_be_added: bool = False  # it moves data, so it needs no node
    others: tuple[str, ...] = ()  # more nodes whose work it does, where the runtime lists them


def trace(network: Network, clues: list[Clue]) -> list[tuple[str, ...]]:
    """The nodes of each kernel, given in the order in which they ran.

    Only a node that was split into several kernels is in more than one, and never a product.
    """
    owners = _Owners(network, clues)
    nodes = list(network.nodes.values())
    for node in nodes:
        if node.op_type in ALWAYS_FUSED:
            owners.join_maker(node, as_only_reader=True)
    shared = owners.join_nameless_kernels()
    nodes = [node for node in nodes if node.name not in shared]
    for node in nodes:
        owners.join_maker(node, as_only_reader=True)
    for node in reversed(nodes):
        owners.join_reader(node)
    for node in nodes:
        owners.join_maker(node, as_only_reader=False)
    traced: list[list[str]] = [[] for _ in clues]
    for name in network.nodes:
        own = [owners.kernel_of[name]] if name in owners.kernel_of else []
        for kernel in shared.get(name, own):
            traced[kernel].append(name)
    return [tuple(names) for names in traced]


class _Owners:
    """Kernels are known by their position."""

    def __init__(self, network: Network, clues: list[Clue]) -> None:
        self._network, self._clues = network, clues
        self._readers: dict[str, set[str]] = defaultdict(set)
        for node in network.nodes.values():
            for maker in self._makers(node):
                self._readers[maker].add(node.name)
        self.kernel_of: dict[str, int] = {}
        # A product goes to the kernel that multiplies, even if a helper is named after it too.
        ranked = sorted(enumerate(clues), key=lambda each: not each[1].multiplies)
        for kernel, clue in ranked:
            self._claim(kernel, [clue.node, *clue.others])
        for kernel, clue in enumerate(clues):
            self._claim(kernel, [clue.last])
        for kernel, clue in enumerate(clues):
            if clue.multiplies and (name := clue.node or clue.last):
                self._claim(kernel, self._way_to_product(name))

    def join_maker(self, node: onnx.NodeProto, as_only_reader: bool) -> None:
        makers = [name for name in self._makers(node) if name in self.kernel_of]
        if node.op_type not in EPILOGUES or not makers:
            return
        # A sum can only be taken by the kernel that ran last.
        maker = max(makers, key=lambda name: self.kernel_of[name])
        kernel = self.kernel_of[maker]
        is_stored = self._clues[kernel].last == maker
        if not is_stored and not (as_only_reader and self._branches(maker)):
            self._claim(kernel, [node.name])

    def join_reader(self, node: onnx.NodeProto) -> None:
        kernels = {self.kernel_of.get(name) for name in self._readers[node.name]}
        if len(kernels) != 1 or (kernel := kernels.pop()) is None:
            return
        # A product that was not found stays unattributed, rather than inflate a neighbour.
        if not multiplies(node):
            self._claim(kernel, [node.name])

    def join_nameless_kernels(self) -> dict[str, list[int]]:
        """The nodes that may be in a kernel that gave no clue, each with those that it is in.

        That is none, where several nodes and several such kernels lie between the same neighbours.
        """
        named = set(self.kernel_of.values())
        nameless = [
            kernel
            for kernel, clue in enumerate(self._clues)
            if not (kernel in named or clue.may_be_added or clue.multiplies)
        ]
        possible = {
            name: [kernel for kernel in nameless if after < kernel < before]
            for name, (after, before) in self._windows().items()
            if self._network.nodes[name].op_type not in SELDOM_KERNELS
        }
        rivals = Counter(kernel for kernels in possible.values() for kernel in kernels)
        return {
            name: kernels if len(kernels) == 1 or all(rivals[k] == 1 for k in kernels) else []
            for name, kernels in possible.items()
            if kernels
        }

    def _branches(self, name: str) -> bool:
        """Whether its result goes several ways. x · sigmoid(x) is one, unless it has a kernel."""
        readers = self._readers[name]
        is_gated = len(readers) == 2 and any(
            self._network.nodes[each].op_type in GATES and self._readers[each] == readers - {each}
            for each in readers
        )
        kernels = {self.kernel_of[each] for each in (name, *readers) if each in self.kernel_of}
        return len(readers) > 1 and not (is_gated and len(kernels) == 1)

    def _windows(self) -> dict[str, tuple[int, int]]:
        """For each free node but products, the last kernel that it needs and the first reader."""
        free = [node for node in self._network.nodes.values() if node.name not in self.kernel_of]
        after, before, end = dict(self.kernel_of), dict(self.kernel_of), len(self._clues)
        for node in free:
            after[node.name] = max((after[name] for name in self._makers(node)), default=-1)
        for node in reversed(free):
            before[node.name] = min((before[n] for n in self._readers[node.name]), default=end)
        return {n.name: (after[n.name], before[n.name]) for n in free if not multiplies(n)}

    def _way_to_product(self, name: str) -> list[str]:
        """Back from a node to the nearest product, over nodes that no kernel has."""
        ways, seen = [[name]], {name}
        for way in ways:
            node = self._network.nodes[way[-1]]
            if multiplies(node):
                return way
            free = [each for each in self._makers(node) if each not in self.kernel_of]
            ways += [[*way, each] for each in free if each not in seen]
            seen.update(free)
        return []

    def _makers(self, node: onnx.NodeProto) -> list[str]:
        makers = self._network.makers
        return [makers[tensor] for tensor in node.input if tensor and tensor in makers]

    def _claim(self, kernel: int, names: Iterable[str | None]) -> None:
        for name in filter(None, names):
            self.kernel_of.setdefault(name, kernel)
