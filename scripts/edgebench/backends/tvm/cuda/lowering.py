"""From an ONNX graph to a Relax module in which every function is scheduled or a library's."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import tvm
from tvm import relax, s_tir, tirx
from tvm.s_tir import dlight

from edgebench.api.backend import TargetFacts
from edgebench.backends.tvm.calls import describe_calls, made_calls
from edgebench.backends.tvm.cpu import Cpu
from edgebench.backends.tvm.cuda import libraries
from edgebench.backends.tvm.cuda.gpu import Gpu
from edgebench.backends.tvm.cuda.kernels.function import OPERATORS, SCHEDULED, build_function
from edgebench.backends.tvm.cuda.settings import Settings
from edgebench.backends.tvm.generic import legalize
from edgebench.backends.tvm.graph import Graph, Node
from edgebench.backends.tvm.importer import load_graph, to_relax
from edgebench.backends.tvm.kernels import tir
from edgebench.backends.tvm.lineage import Lineage
from edgebench.backends.tvm.macs import count_macs
from edgebench.backends.tvm.passes.constants import widen_small_constants
from edgebench.backends.tvm.passes.fusion import fuse_epilogues
from edgebench.backends.tvm.passes.layout import put_channels_first, sink_transposes
from edgebench.backends.tvm.passes.padding import absorb_pads
from edgebench.backends.tvm.passes.quantized import delay_dequantization
from edgebench.backends.tvm.passes.selection import select_kernels
from edgebench.backends.tvm.record import Call
from edgebench.errors import Unsupported

RULES = (
    dlight.gpu.Matmul,
    dlight.gpu.GEMV,
    dlight.gpu.Reduction,
    dlight.gpu.GeneralReduction,
    dlight.gpu.Fallback,
)
# How a rule says, late, that a function is not of its kind after all.
MISFITS = (s_tir.ScheduleError, AssertionError, IndexError, ValueError, RuntimeError)


def schedule(module: tvm.IRModule, target: tvm.target.Target) -> None:
    for name, function in module.functions_items():
        if isinstance(function, tirx.PrimFunc) and SCHEDULED not in function.attrs:
            module[name] = _scheduled(function, target)
            if not _launches_threads(module[name]):
                raise Unsupported(f"TVM has no GPU schedule for its function {name.name_hint}")


def _scheduled(function: tirx.PrimFunc, target: tvm.target.Target) -> tirx.PrimFunc:
    for rule in RULES:
        with suppress(*MISFITS):
            if (plan := rule().apply(function, target, False)) is not None:
                return plan.mod["main"].with_attr(SCHEDULED, True)
    return function


def _launches_threads(function: tirx.PrimFunc) -> bool:
    loops, notes = (tir.find(function.body, kind) for kind in (tirx.For, tirx.AttrStmt))
    is_bound = any(loop.thread_binding is not None for loop in loops)
    return is_bound or any(note.attr_key == "thread_extent" for note in notes)


@dataclass(frozen=True)
class Lowered:
    module: tvm.IRModule
    description: dict[str, Any]  # with the `target` to build it for
    calls: list[Call]


def lower(path: Path, facts: TargetFacts, settings: Settings) -> Lowered:
    gpu, graph = Gpu.from_facts(facts), load_graph(path, keeps_float16=True)
    signature = graph.signature()
    _rewrite(graph, settings)
    _name_inputs_for_c(graph)
    cpu = Cpu.from_facts({**facts, "cpu": "", "isa": []})  # It only launches the kernels.
    named = gpu.cuda_target | {"host": cpu.llvm_target}
    with tvm.target.Target(named) as target:
        build_kernel = partial(build_function, gpu=gpu, prefetches=settings.prefetches)
        module, lineage = to_relax(graph, build_kernel)
        module = lineage.through(libraries.partitioning(settings.libs), module)
        functions = libraries.count_offloaded(module)
        module = _legalize_the_rest(module, lineage, settings)
        functions += count_macs(module)
        calls = describe_calls(module, graph, lineage, functions)
        schedule(module, target)
    description = {"target": named, "libs": settings.libs, "functions": functions}
    return Lowered(module, signature | description, made_calls(module, calls))


def _rewrite(graph: Graph, settings: Settings) -> None:
    if any(node.op == "NonMaxSuppression" for node in graph.nodes):
        raise Unsupported("TVM has no NonMaxSuppression for GPUs; export the model without it")
    widen_small_constants(graph)
    if "tensorrt" in settings.libs:
        return
    delay_dequantization(graph)
    select_kernels(graph)
    sink_transposes(graph)
    absorb_pads(graph)
    if not settings.channels_last:
        put_channels_first(graph)
    libraries.spell_for_libraries(graph, settings.libs)
    if settings.fuses_epilogues:
        fuse_epilogues(graph, OPERATORS)


def _legalize_the_rest(module: tvm.IRModule, lineage: Lineage, settings: Settings) -> tvm.IRModule:
    """The passes would also lower the libraries' functions, which must stay operators."""
    kept = {name.name_hint: each for name, each in libraries.offloaded(module).items()}
    module = legalize(module, lineage, settings.fuses_operators)
    for name, function in kept.items():
        module[name] = function
    return relax.transform.DeadCodeElimination()(module)


def _name_inputs_for_c(graph: Graph) -> None:
    """TVM writes their names into the CUDA source as they are."""
    for position, name in enumerate(graph.inputs):
        graph.inputs[position] = graph.new_tensor(graph.shapes[name], graph.dtypes[name])
        graph.nodes.insert(0, Node("Identity", [graph.inputs[position]], [name]))
