"""Lists the calls that a module makes, each with the ONNX nodes whose work it does."""

from collections.abc import Iterator
from typing import Any

import tvm
from tvm import relax, tirx

from edgebench.api.precision import kernel_precision
from edgebench.backends.tvm.graph import Graph, Node, origins_of
from edgebench.backends.tvm.kernels.function import MACS_ATTRIBUTE
from edgebench.backends.tvm.kernels.tir import element_type, find
from edgebench.backends.tvm.lineage import Lineage, bindings
from edgebench.backends.tvm.macs import MacCount
from edgebench.backends.tvm.record import Call

WIDEST_FIRST = ("float64", "float32", "float16", "int8", "uint8")

Calls = dict[Any, list[Call]]  # by the variable of `main` that they compute; an If makes several


def describe_calls(
    module: tvm.IRModule, graph: Graph, lineage: Lineage, counts: list[MacCount]
) -> Calls:
    """Before it is scheduled, a function still stores each of its steps in that step's type."""
    largest = {each["function"]: each for each in sorted(counts, key=lambda each: each["macs"])}
    return {
        binding.var: [
            _describe(
                name, module[name], lineage.nodes_of(binding), largest.get(name), graph.products
            )
            for name in _callees(binding.value)
        ]
        for binding in bindings(module["main"])
    }


def made_calls(scheduled: tvm.IRModule, calls: Calls) -> list[Call]:
    """Without those that only reshape, for which the build will put a view."""
    main = relax.transform.RewriteDataflowReshape()(scheduled)["main"]
    made = [binding.var for binding in bindings(main) if any(_callees(binding.value))]
    return [call for variable in made for call in calls[variable]]


def _callees(value: Any) -> Iterator[str]:
    if isinstance(value, relax.If):
        for block in (*value.true_branch.blocks, *value.false_branch.blocks):
            for binding in block.bindings:
                yield from _callees(binding.value)
    elif isinstance(value, relax.Call):
        named = [value.op, *value.args[:1]]  # a library's function, or the one after `call_tir`
        yield from (each.name_hint for each in named if isinstance(each, tvm.ir.GlobalVar))


def _describe(
    name: str, function: Any, nodes: list[Node], count: MacCount | None, products: set[str]
) -> Call:
    library = function.attrs.get("Codegen")
    return Call(
        function=str(function.attrs.get("global_symbol", name)),
        library=library and str(library),
        precision=count["precision"] if count else _precision(function),
        multiplies=count is not None,
        nodes=list(origins_of(nodes)),
        products=[each for each in origins_of(nodes) if each in products],
        operators=list(dict.fromkeys(map(_operator, nodes))),
    )


def _precision(function: Any) -> str | None:
    """Of a function that has no products. A conversion counts as what it gives."""
    if not isinstance(function, tirx.PrimFunc):
        return None
    if MACS_ATTRIBUTE in function.attrs:  # a pool, which works in the type of its source
        return kernel_precision(element_type(function.params[0]))
    stored = {element_type(store.value) for store in find(function.body, tirx.BufferStore)}
    return next((kernel_precision(dtype) for dtype in WIDEST_FIRST if dtype in stored), None)


def _operator(node: Node) -> str:
    return type(node.attributes["kernel"]).__name__ if node.op == "Kernel" else node.op
