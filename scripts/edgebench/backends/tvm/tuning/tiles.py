"""The search among a kernel's own variations. Its loops are not MetaSchedule's to rearrange."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import tvm_ffi
from tvm import tirx

from edgebench.backends.tvm.cpu import Cpu
from edgebench.backends.tvm.graph import Graph, Node
from edgebench.backends.tvm.kernels.function import build_function
from edgebench.backends.tvm.kernels.kernel import Kernel
from edgebench.backends.tvm.tuning.bench import FINALISTS, Bench
from edgebench.files import read_json, write_json


class TileSearch:
    """For the nodes that share one function. `file` has the ratios of their trials."""

    def __init__(
        self, graph: Graph, nodes: list[Node], default: tirx.PrimFunc, bench: Bench, file: Path
    ) -> None:
        self.name = (*nodes[0].origins, "a kernel")[0]
        self.default, self.calls = default, len(nodes)
        self._graph, self._nodes, self._bench, self._file = graph, nodes, bench, file
        self._ratios: list[float | None] = read_json(file) if file.exists() else []

    def tried(self) -> int:
        return len(self._ratios)

    def try_more(self, count: int, default_s: float) -> list[float]:
        untried = range(len(_variations(self._graph, self._nodes[0], self._bench.cpu)))
        rivals = [*map(self._function, untried[self.tried() :][:count])]
        ratios = self._bench.race(self.default, rivals) if rivals else []
        self._ratios += [ratio if math.isfinite(ratio) else None for ratio in ratios]
        write_json(self._file, self._ratios)
        return ratios

    def finalists(self) -> list[tirx.PrimFunc]:
        return [*map(self._function, self._best())]

    def adopt(self, finalist: int) -> None:
        position = self._best()[finalist]
        for node in self._nodes:
            node.attributes["kernel"] = _variations(self._graph, node, self._bench.cpu)[position]

    def _best(self) -> list[int]:
        timed = sorted((ratio, n) for n, ratio in enumerate(self._ratios) if ratio is not None)
        return [position for ratio, position in timed[:FINALISTS] if self._bench.may_win(ratio)]

    def _function(self, position: int) -> tirx.PrimFunc:
        node, cpu = self._nodes[0], self._bench.cpu
        kernel = _variations(self._graph, node, cpu)[position]
        varied = replace(node, attributes=node.attributes | {"kernel": kernel})
        return build_function(self._graph, varied, cpu).definition


def tile_searches(graph: Graph, bench: Bench, folder: Path) -> Iterator[TileSearch]:
    """A function's hash covers its code, so the trials of an older kernel are never read."""
    defaults, sharing = {}, defaultdict(list)
    for node in graph.nodes:
        if node.op == "Kernel" and _variations(graph, node, bench.cpu):
            function = build_function(graph, node, bench.cpu).definition
            digest = tvm_ffi.structural_hash(function)
            defaults[digest] = function
            sharing[digest].append(node)
    for digest, nodes in sharing.items():
        file = folder / f"tiles/{digest:016x}.json"
        yield TileSearch(graph, nodes, defaults[digest], bench, file)


def _variations(graph: Graph, node: Node, cpu: Cpu) -> list[Kernel]:
    kernel: Kernel = node.attributes["kernel"]
    return kernel.variations(cpu, graph.dtypes[node.inputs[0]])
