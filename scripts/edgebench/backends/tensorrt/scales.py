"""INT8 scales and the calibration cache. A scale maps a tensor's largest magnitude to 127."""

import math
import re
import struct
from collections.abc import Container, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization.calibrate import load_tensors_data

from edgebench.api.tensors import Array
from edgebench.errors import Failed
from edgebench.graph.macs import multiplies
from edgebench.quantization.float_nodes import left_in_float

STEPS = 127
FUSED = ("Add", "Relu", "Clip")  # into the product before them

# trtexec's calibrator is of this kind, and TensorRT passes over a cache of another.
ALGORITHM = "EntropyCalibration2"
SMALLEST, LARGEST = 2.0**-126, 2.0**127  # of float32's normal numbers


def scale_for(largest: Array) -> Array:
    """A scale must be positive, and any will do for zeros."""
    scale = np.asarray(largest / STEPS, np.float32)
    return np.where(scale >= np.finfo(np.float32).tiny, scale, np.float32(1 / STEPS))


def read_scales(ranges: Path) -> dict[str, float]:
    """Of the tensors that stayed finite during calibration."""
    seen = load_tensors_data(ranges).items()
    largest = {name: float(np.abs(tensor.range_value).max()) for name, tensor in seen}
    return {name: float(scale_for(each)) for name, each in largest.items() if math.isfinite(each)}


def cache_scales(
    graph: onnx.GraphProto,
    weights_in: Path,
    ranges: Path,
    float_head: bool,
    keep_float: Sequence[str] = (),
) -> dict[str, float]:
    """A layer stays in float if the cache has no scale for one of its tensors."""
    plain = set(left_in_float(graph, weights_in, float_head))
    in_float = plain.union(keep_float)
    withheld = {name for node in graph.node if node.name in in_float for name in node.output}
    for node in graph.node:
        if multiplies(node) and node.name not in in_float:
            withheld.difference_update(node.input)
    # Between two INT8 layers, a chosen one can stay in float only by taking the next with it.
    for node in graph.node:
        if multiplies(node) and node.name in in_float - plain and withheld.isdisjoint(node.input):
            withheld.add(_fused_result(graph, node))
    return {name: scale for name, scale in read_scales(ranges).items() if name not in withheld}


def _fused_result(graph: onnx.GraphProto, node: onnx.NodeProto) -> str:
    """A tensor inside a fused layer needs no scale, so withholding it would change nothing."""
    readers = [each for each in graph.node if node.output[0] in each.input]
    if len(readers) == 1 and readers[0].op_type in FUSED:
        return _fused_result(graph, readers[0])
    return node.output[0]


def gate_scales(
    graph: onnx.GraphProto, scales: dict[str, float], calibrated: Container[str]
) -> dict[str, float]:
    """With those inside a HardSwish or Mish that was spelt out since, whose bounds are known."""
    scales = dict(scales)
    for node in graph.node:
        if node.output[0] in calibrated or not node.input or node.input[0] not in scales:
            continue
        if node.op_type in ("HardSigmoid", "Tanh"):
            scales[node.output[0]] = 1 / STEPS
        elif node.op_type == "Softplus":
            scales[node.output[0]] = scales[node.input[0]] + math.log(2) / STEPS
    return scales


def write_cache(file: Path, release: str, scales: dict[str, float]) -> None:
    """For the TensorRT of that release, such as 8.5.2."""
    if not scales:
        raise Failed("a calibration cache needs the scale of at least one tensor")
    if not (found := re.match(r"(\d+)\.(\d+)\.(\d+)", release)):
        raise Failed(f"'{release}' is not a version of TensorRT, such as 8.5.2")
    major, minor, patch = map(int, found.groups())
    lines = [f"TRT-{major}{minor:0{1 if major < 10 else 2}}{patch:02}-{ALGORITHM}"]
    for name, scale in scales.items():
        if not re.fullmatch(r"[^\r\n]+", name):
            raise Failed(f"a calibration cache cannot hold a tensor named {name!r}")
        if not SMALLEST <= scale <= LARGEST:
            raise Failed(f"tensor '{name}' has the scale {scale}; it must be positive and finite")
        lines.append(f"{name}: {struct.pack('>f', scale).hex()}")
    file.write_text("\n".join(lines) + "\n", encoding="utf-8")
