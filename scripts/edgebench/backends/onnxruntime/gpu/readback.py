"""Which provider executed each node, and on tensors of which type."""

import os
from collections import Counter
from pathlib import Path
from typing import Any

import onnx

from edgebench.api.run import Placement
from edgebench.backends.onnxruntime import readback
from edgebench.backends.onnxruntime.device.kernel_times import KERNEL_EVENT
from edgebench.backends.onnxruntime.device.providers import CPU, CUDA, TENSORRT, read_providers
from edgebench.errors import Failed
from edgebench.graph.macs import UNCOUNTED, multiplies, write_operations
from edgebench.graph.storage import load_structure
from edgebench.graph.structure import scopes

Kernels = dict[str, dict[str, Any]]  # what the profile says of each node that ran, by its name

NAMES = {TENSORRT: "TensorRT", CUDA: "CUDA", CPU: "the CPU"}
COPIES = ("MemcpyFromHost", "MemcpyToHost")
READ_SHAPES = ("Shape", "Size")
FILL_SHAPES = ("ConstantOfShape", "Expand", "Range", "Tile")


def macs_by_precision(traces: Path, artifact: Path) -> dict[str, int]:
    """The provider does not tell which precision an engine's layers have."""
    if _asked(artifact) == TENSORRT:
        return {}
    return readback.macs_by_precision(traces, artifact)


def placement(traces: Path, artifact: Path) -> Placement:
    require_offload(traces, artifact)
    asked, kernels = _asked(artifact), _kernels(traces)
    # Under TensorRT the graph is not optimized, so the nodes beside its engines are the model's.
    executed = artifact / "model.onnx" if asked == TENSORRT else traces / "optimized.onnx"
    graph = load_structure(executed).graph
    harmless = _shape_arithmetic(graph)
    left = {
        name: kernel
        for name, kernel in kernels.items()
        if kernel["provider"] != asked and name not in harmless
    }
    counts = Counter(kernel["provider"] for kernel in kernels.values())
    return {
        "accelerator": "TensorRT provider" if asked == TENSORRT else "GPU",
        "offload_share": _offload_share(graph, left, artifact),
        "fallback": {
            name: f"{kernel['op_name']} ran on {NAMES[kernel['provider']]}"
            for name, kernel in left.items()
        },
        "told": {
            "TensorRT engines" if provider == TENSORRT else f"Nodes on {name}": counts[provider]
            for provider, name in NAMES.items()
            if counts[provider]
        },
    }


def require_offload(traces: Path, artifact: Path) -> None:
    """A provider may load and then take nothing, or nothing that costs time."""
    asked, kernels = _asked(artifact), _kernels(traces).values()
    others = [kernel for kernel in kernels if kernel["provider"] != asked]
    graph = load_structure(artifact / "model.onnx").graph
    products = sum(multiplies(node) for scope in scopes(graph) for node in scope.node)
    products_left = sum(map(_is_product, others))
    if len(others) == len(kernels):
        taken = "no node"
    elif 0 < products <= products_left:
        taken = "no convolution or matrix product"
    else:
        return
    instead = " and ".join(sorted({NAMES[kernel["provider"]] for kernel in others}))
    raise Failed(
        f"{asked} loaded but took {taken}, so the model would run on {instead or 'nothing'}; "
        "try another precision, or a newer onnxruntime-gpu"
    )


def _asked(artifact: Path) -> str:
    return next(iter(read_providers(artifact)))


def _kernels(traces: Path) -> Kernels:
    """Without the copies that ONNX Runtime puts between the CPU's nodes and the GPU's."""
    kernels = {
        event["name"].removesuffix(KERNEL_EVENT): event["args"]
        for event in readback.read_profile(traces)
        if event["name"].endswith(KERNEL_EVENT)
    }
    for name, kernel in kernels.items():
        if kernel.get("provider") not in NAMES:
            raise Failed(f"ONNX Runtime's profile names no known provider for the node {name}")
    return {name: kernel for name, kernel in kernels.items() if kernel["op_name"] not in COPIES}


def _is_product(kernel: dict[str, Any]) -> bool:
    return multiplies(onnx.NodeProto(op_type=kernel["op_name"]))


def _shape_arithmetic(graph: onnx.GraphProto) -> set[str]:
    """The nodes that compute with shapes alone. They are on the CPU because it is faster."""
    constants = {"", *(tensor.name for tensor in graph.initializer)}
    lengths: set[str] = set()
    nodes = set()
    for node in graph.node:
        read = set(node.input) - constants
        if node.op_type in READ_SHAPES or (
            read and read <= lengths and node.op_type not in FILL_SHAPES
        ):
            lengths.update(node.output)
            nodes.add(node.name)
    return nodes


def _offload_share(graph: onnx.GraphProto, left: Kernels, artifact: Path) -> float | None:
    """What is not seen elsewhere is on the provider, as an engine hides its nodes."""
    if not left:
        return 1.0
    total = write_operations(load_structure(artifact / "model.onnx"), Path(os.devnull))
    if not total or any(kernel["op_name"] in UNCOUNTED for kernel in left.values()):
        return None
    nodes = {node.name: node for node in graph.node}
    products = [name for name, kernel in left.items() if _is_product(kernel)]
    if not nodes.keys() >= set(products):
        return None
    macs = readback.macs_of_kernels(graph, [(nodes[name], left[name]) for name in products])
    # The CPU's kernels pad their channels, so theirs may be more than the model's.
    return None if products and not macs else max(0.0, 1 - sum(macs.values()) / total)
