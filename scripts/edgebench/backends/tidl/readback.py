"""Which nodes ONNX Runtime's profile shows on the CPU. The others ran on the C7x.

The indices in allowedNode.txt would not do: they count nodes in ONNX Runtime's order, after its
optimizer, and not in the file's.
"""

from collections import Counter
from pathlib import Path

import onnx

from edgebench.api.run import Placement
from edgebench.backends.tidl.split import Split
from edgebench.errors import Failed
from edgebench.files import read_json
from edgebench.graph.interface import INTEGER_KERNELS
from edgebench.graph.macs import UNCOUNTED, count_macs, multiplies
from edgebench.graph.storage import load_structure
from edgebench.graph.tensors import Tensor, activations_of, weights_of

KERNEL = "_kernel_time"


def macs_by_precision(traces: Path, artifact: Path) -> dict[str, int]:
    return _split(traces, artifact).macs_by_precision(artifact)


def placement(traces: Path, artifact: Path) -> Placement:
    return _split(traces, artifact).placement(traces, artifact)


def _split(traces: Path, artifact: Path) -> Split:
    events = read_json(traces / "profile.json")
    kernels = {e["name"].removesuffix(KERNEL): e["args"] for e in events if KERNEL in e["name"]}
    on_cpu = {
        name: kernel["op_name"]
        for name, kernel in kernels.items()
        if kernel["provider"] == "CPUExecutionProvider"
    }
    if len(on_cpu) == len(kernels):
        raise Failed("ONNX Runtime's profile shows no node on the C7x")
    model = load_structure(artifact / "model.onnx")
    for value in model.graph.input:  # of a graph that came with its artifacts
        for axis in value.type.tensor_type.shape.dim:
            axis.dim_value = max(axis.dim_value, 1)
    tensors = activations_of(model) | weights_of(model.graph)
    counts = [_macs(node, tensors) for node in model.graph.node]
    macs = {node.name: count or 0 for node, count in zip(model.graph.node, counts, strict=True)}
    # The optimizer may have renamed a node, and its convolutions are not all known by type.
    heavy = {name for name, operator in on_cpu.items() if _may_multiply(operator)}
    if None in counts or not heavy <= macs.keys():
        return Split(on_cpu, None, None)
    cpu_macs: Counter[str] = Counter()
    for name in heavy:
        cpu_macs["int8" if on_cpu[name] in INTEGER_KERNELS else "fp32"] += macs[name]
    return Split(on_cpu, dict(cpu_macs), sum(filter(None, counts)))


def _may_multiply(operator: str) -> bool:
    return any(word in operator for word in ("Conv", "Gemm", "MatMul", "Attention"))


def _macs(node: onnx.NodeProto, tensors: dict[str, Tensor]) -> int | None:
    if not multiplies(node):
        return None if node.op_type in UNCOUNTED else 0
    sides = [[tensors.get(name) for name in names if name] for names in (node.input, node.output)]
    if not all(tensor and tensor.is_static for side in sides for tensor in side):
        return None
    inputs, outputs = ([[n or 0 for n in each.shape] for each in side if each] for side in sides)
    return count_macs(node, inputs, outputs)
