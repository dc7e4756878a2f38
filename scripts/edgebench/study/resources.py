"""The threads, memory and run time that each rule declares. No job's parameters depend on them."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from edgebench import paths
from edgebench.agent.system import usable_cores
from edgebench.engine.environments import INSTALL_TIME_LIMIT_S
from edgebench.engine.snakemake import Engine
from edgebench.engine.wrapper import RETRY_PAUSES_S
from edgebench.files import weights_file
from edgebench.study.probing import Probes
from edgebench.study.spec import Study

EVERY_CORE = 10_000
NODE_THREADS = 4  # few enough to find room on a busy node
START_UP_S = 300  # of Snakemake on a node, from a slow file system
GRAPH_COPIES = 6  # that a toolchain holds at once; benchmarks/large_model.py finds 5

Declared = dict[str, int | Callable[..., int]]


class Needs:
    def __init__(self, study: Study, probes: Probes, engine: Engine) -> None:
        self._study, self._probes = study, probes
        self._has_queue = engine.has_queue
        self.host_cores: int = engine.cores
        self.node_cores: int = engine.cores
        if self._has_queue:
            allowed = engine.local_cores or usable_cores()
            self.host_cores = min(allowed, engine.cores)
            self.node_cores = min(NODE_THREADS, engine.cores)
            engine.allow("host_cores", self.host_cores)
        # A resource for each board, so that its jobs queue in Snakemake and not for its lock.
        boards: dict[str, set[str]] = {}
        for name, device in study.devices.items():
            if not device.transport.is_host:
                boards.setdefault(device.transport.machine, set()).add(name)
        self._slots = {
            f"board_{number}": partial(_is_on, names)
            for number, names in enumerate(boards.values(), 1)
        }
        for slot in self._slots:
            engine.limit(slot, 1)

    def on_node(self, stage: str, mem_mb: int) -> Declared:
        """For a rule that any node may run. `mem_mb` is what it takes with a small model."""
        memory = partial(_memory_mb, mem_mb) if self._has_queue else mem_mb
        return {"mem_mb": memory, "runtime": self._minutes(stage)}

    def on_host(self, stage: str, mem_mb: int) -> Declared:
        """For a `localrule`."""
        cores = {"host_cores": _threads} if self._has_queue else {}
        return {"mem_mb": mem_mb, "runtime": self._minutes(stage), **cores}

    def on_device(self, stage: str, mem_mb: int) -> Declared:
        return {**self._slots, **self.on_host(stage, mem_mb)}

    def test_set_threads(self, wildcards: Any) -> int:
        """Of the host, for the test set. A board's job takes none, or it would hold up others."""
        device, facts = self._study.devices[wildcards.device], self._probes.facts[wildcards.device]
        if not device.transport.is_host or facts is None:
            return 0
        return device.threads or len(device.cpus or range(facts["cores"]))

    def timing_threads(self, wildcards: Any) -> int:
        """Snakemake cuts the number down to the host's cores."""
        return EVERY_CORE if self._study.devices[wildcards.device].transport.is_host else 0

    def time_threads(self, wildcards: Any, input: Any) -> int:
        """Taking its part of a race needs no quiet."""
        threads = self.timing_threads(wildcards)
        return min(threads, 1) if input.get("race") else threads

    def _minutes(self, stage: str) -> int:
        """So long that the wrapper's own limits come first: it can tell why a job failed."""
        devices = self._study.devices if "{device}" in paths.SCOPES[stage] else [None]
        limit = max(self._study.time_limit_s(stage, device) for device in devices)
        tries = 1 + len(RETRY_PAUSES_S)
        return math.ceil((START_UP_S + INSTALL_TIME_LIMIT_S + tries * limit) / 60)


def _is_on(devices: set[str], wildcards: Any) -> int:
    return int(wildcards.device in devices)


def _threads(wildcards: Any, threads: int) -> int:
    return threads


def _memory_mb(least_mb: int, wildcards: Any, attempt: int) -> int:
    """A job that was killed gets twice as much for its second attempt."""
    graph_bytes = 0
    if model := wildcards.get("model"):
        graph = Path(paths.EXPORTED.format(model=model))
        graph_bytes = sum(f.stat().st_size for f in (graph, weights_file(graph)) if f.exists())
    return (least_mb + GRAPH_COPIES * graph_bytes // 10**6) * attempt
