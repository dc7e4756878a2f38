"""Runs a compiled module on the device."""

import json
import os
from itertools import cycle, islice
from pathlib import Path
from typing import Dict, Optional

import numpy as np
from iree import runtime as iree
from iree.runtime._binding import create_hal_driver

from edgebench.agent import installed
from edgebench.api.session import BaseSession
from edgebench.api.tensors import Tensors
from edgebench.backends.iree.device import profiler

MODULE, SIGNATURE = "model.vmfb", "model.json"
FUNCTION = "main"
ALLOCATOR = "caching"  # or each run would map, and fault in, its working memory anew


def versions() -> Dict[str, Optional[str]]:
    return {"iree-base-runtime": installed.version("iree.runtime")}


class Session(BaseSession):
    def __init__(self, folder: Path, threads: int) -> None:
        signature = json.loads((folder / SIGNATURE).read_text(encoding="utf-8"))
        self._inputs, self._outputs = signature["inputs"], signature["outputs"]
        self._file = folder / MODULE
        # A pool of one would only add a hand-over. The caller sleeps while a pool works.
        self._driver = "local-task" if threads > 1 else "local-sync"
        self._pool = _pool_flag(threads)
        iree.flags.parse_flags(self._pool)
        device = create_hal_driver(self._driver).create_default_device(allocators=[ALLOCATOR])
        instance = iree.VmInstance()
        module = iree.VmModule.mmap(instance, str(self._file))
        context = iree.VmContext(instance, [iree.create_hal_module(instance, device), module])
        self._main = iree.FunctionInvoker(context, device, module.lookup_function(FUNCTION))

    def run(self, inputs: Tensors) -> Tensors:
        results = self._main(*[inputs[name] for name in self._inputs])
        results = [results] if len(self._outputs) == 1 else results
        # The module's integers have no sign, and the copy frees its buffer for the next run.
        return {
            name: np.array(result.to_host()).view(dtype)
            for (name, dtype), result in zip(self._outputs.items(), results)
        }

    def write_profile(self, folder: Path, inputs: Tensors, runs: int) -> None:
        flags = [f"--module={self._file}", f"--function={FUNCTION}", f"--device={self._driver}"]
        flags += [self._pool, f"--device_allocator={ALLOCATOR}"]
        profiler.write(folder, flags, [inputs[name] for name in self._inputs], runs)


def _pool_flag(threads: int) -> str:
    """Workers that are given no CPUs take any of the machine's, whatever the process may use."""
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) == os.cpu_count():
        return f"--task_topology_group_count={threads}"
    return "--task_topology_cpu_ids=" + ",".join(map(str, islice(cycle(cpus), threads)))
