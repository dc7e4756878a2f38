"""Builds the GPU function of a fused node: its kernel under a schedule, then its epilogue."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import prod

from tvm import tirx

from edgebench.backends.tvm.cuda.gpu import Gpu
from edgebench.backends.tvm.cuda.kernels.channelwise import emit_mean, emit_windows
from edgebench.backends.tvm.cuda.kernels.convolution import (
    FEW_ROWS,
    choose_tile,
    emit_few_rows,
    emit_tiled,
)
from edgebench.backends.tvm.cuda.kernels.matrices import Matrices, choose_product
from edgebench.backends.tvm.cuda.kernels.threads import Layout, Operands
from edgebench.backends.tvm.graph import Array, Graph, Node
from edgebench.backends.tvm.kernels import elementwise, tir
from edgebench.backends.tvm.kernels.channelwise import Depthwise, MaxPool, SumPool
from edgebench.backends.tvm.kernels.convolution import Convolution
from edgebench.backends.tvm.kernels.function import KernelFunction, define_function, is_immediate
from edgebench.backends.tvm.kernels.kernel import Kernel
from edgebench.backends.tvm.kernels.tir import Buffer, Expr

SCHEDULED = "tirx.is_scheduled"


def _softplus(x: Expr) -> Expr:
    return tirx.max(x, 0.0) + tirx.log(tirx.exp(-tirx.abs(x)) + 1.0)


# A GPU has instructions for what the CPU's operators do with polynomials.
OPERATORS: dict[str, Callable[..., Expr]] = elementwise.OPERATORS | {
    "Sigmoid": tirx.sigmoid,
    "Tanh": tirx.tanh,
    "Softplus": _softplus,
    "Mish": lambda x: x * tirx.tanh(_softplus(x)),
    "Cast": lambda x, **_: x,  # between floats: an epilogue computes in FP32
}


def build_function(graph: Graph, node: Node, gpu: Gpu, prefetches: bool) -> KernelFunction:
    kernel: Kernel = node.attributes["kernel"]
    source = node.inputs[0]
    constants, schedule = _schedule(kernel, graph.dtypes[source], gpu, prefetches)
    given = Layout(kernel.window.source, graph.channels(node, source), node.channels_first)
    result = Layout(kernel.window.output, graph.channels(node, node.output), node.channels_first)

    def emit(buffers: dict[str, Buffer], packed: list[Buffer], output: Buffer) -> None:
        epilogue = Epilogue(graph, node, buffers, output, result)
        schedule(Operands(buffers[source], given, packed, epilogue.finish))

    function = define_function(graph, node, constants, emit)
    return replace(function, definition=function.definition.with_attr(SCHEDULED, True))


def _schedule(
    kernel: Kernel, source_type: str, gpu: Gpu, prefetches: bool
) -> tuple[list[Array], Callable[[Operands], None]]:
    """The weights in the order in which the threads read them, and what writes the kernel."""
    match kernel:
        case Convolution():
            matrices = Matrices(kernel, choose_product(gpu, source_type, kernel.weights))
            if matrices.rows <= FEW_ROWS:
                return matrices.constants(source_type), partial(emit_few_rows, matrices)
            tile = choose_tile(gpu, matrices.rows, matrices.columns, kernel.groups)
            return matrices.constants(source_type), partial(emit_tiled, matrices, tile, prefetches)
        case Depthwise():
            by_tap = kernel.weights.reshape(len(kernel.weights), -1).T
            return [by_tap], partial(emit_windows, kernel)
        case MaxPool():
            return [], partial(emit_windows, kernel)
        case SumPool():
            return [], partial(emit_mean, kernel)
    raise NotImplementedError(f"{type(kernel).__name__} has no GPU schedule")


@dataclass(frozen=True)
class Epilogue:
    graph: Graph
    node: Node
    buffers: dict[str, Buffer]
    output: Buffer
    layout: Layout

    def finish(self, pixel: Expr, channel: Expr, result: Expr) -> None:
        node, index = self.node, tir.held(self.layout.index_of_pixel(pixel, channel))
        values = {name: self._read(name, index, channel) for name in node.inputs[1:]}
        raw = node.attributes.get("raw", node.output)
        values[raw] = tir.held(result.astype(self._working_type(raw)))
        for step in node.attributes.get("epilogue", ()):
            inputs = [values.get(name) for name in step.inputs]
            values[step.output] = tir.held(OPERATORS[step.op](*inputs, **step.attributes))
        tir.store(self.output, index, values[node.output].astype(self.graph.dtypes[node.output]))

    def _read(self, name: str, index: Expr, channel: Expr) -> Expr:
        dtype = self._working_type(name)
        if is_immediate(self.graph, name):
            return tirx.const(self.graph.constants[name].item(), dtype)
        size = prod(self.graph.shapes[name])
        place = 0 if size == 1 else channel if size == self.layout.channels else index
        return self.buffers[name][place].astype(dtype)

    def _working_type(self, name: str) -> str:
        return self.graph.dtypes[name].replace("float16", "float32")
