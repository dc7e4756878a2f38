"""Compiles an ONNX graph into a shared library for the device's CPU, weights included."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import tvm
from tvm import relax

from edgebench.api.backend import BuildRequest, BuildResult
from edgebench.backends.tvm import generic
from edgebench.backends.tvm.calls import describe_calls, made_calls
from edgebench.backends.tvm.cpu import Cpu
from edgebench.backends.tvm.graph import Graph
from edgebench.backends.tvm.importer import load_graph, to_relax
from edgebench.backends.tvm.kernels.function import build_function
from edgebench.backends.tvm.kernels.tir import keeping_locals
from edgebench.backends.tvm.layouts import Layouts
from edgebench.backends.tvm.lineage import Lineage
from edgebench.backends.tvm.linker import Linker, require_linker
from edgebench.backends.tvm.macs import count_macs
from edgebench.backends.tvm.passes.for_cpu import rewrite
from edgebench.backends.tvm.record import CALLS, Call
from edgebench.backends.tvm.runtime import DESCRIPTION, LIBRARY
from edgebench.files import write_json

Scheduler = Callable[[tvm.IRModule], None]


@dataclass(frozen=True)
class Compiled:
    executable: relax.VMExecutable
    description: dict[str, Any]
    calls: list[Call]


def build(request: BuildRequest) -> BuildResult:
    cpu = Cpu.from_facts(request.facts)
    linker = require_linker(cpu.arch)
    return save(
        compile_graph(request.graph, cpu, Layouts.of(request.options)), request.folder, linker
    )


def compile_graph(path: Path, cpu: Cpu, layouts: Layouts | None = None) -> Compiled:
    """Everything but the linking, so it works on any host for any CPU."""
    return compile_rewritten(rewritten(path, cpu, layouts or Layouts()), cpu, generic.schedule)


def rewritten(path: Path, cpu: Cpu, layouts: Layouts) -> Graph:
    graph = load_graph(path)
    rewrite(graph, cpu, layouts)
    return graph


def lower(graph: Graph, cpu: Cpu) -> tuple[tvm.IRModule, Lineage]:
    with tvm.target.Target(cpu.llvm_target):
        module, lineage = to_relax(graph, partial(build_function, cpu=cpu))
        return generic.legalize(module, lineage), lineage


def compile_rewritten(graph: Graph, cpu: Cpu, schedule: Scheduler) -> Compiled:
    module, lineage = lower(graph, cpu)
    description = {
        **graph.signature(),
        "target": cpu.llvm_target,
        "functions": count_macs(module),
    }
    calls = describe_calls(module, graph, lineage, description["functions"])
    schedule(module)
    with keeping_locals():
        executable = relax.build(module, tvm.target.Target(cpu.llvm_target))
    return Compiled(executable, description, made_calls(module, calls))


def save(compiled: Compiled, folder: Path, linker: Linker) -> BuildResult:
    compiled.executable.export_library(str(folder / LIBRARY), fcompile=linker.link)
    (folder / DESCRIPTION).write_text(json.dumps(compiled.description, indent=1) + "\n")
    write_json(folder / CALLS, compiled.calls)
    return BuildResult(records=[CALLS])
