"""The artifact is the graph, the providers' options, and the engines that TensorRT builds of it.

Building them once means that every process measures the same ones, and starts in seconds.
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from edgebench.api.backend import Built, Order
from edgebench.backends.onnxruntime.build import declare_oldest_versions
from edgebench.backends.onnxruntime.device import trial
from edgebench.backends.onnxruntime.device.providers import CUDA, SETTINGS, TENSORRT, Providers
from edgebench.backends.onnxruntime.gpu.options import for_cuda, for_tensorrt
from edgebench.backends.onnxruntime.gpu.readback import require_offload
from edgebench.files import write_json
from edgebench.graph import storage
from edgebench.graph.tensors import describe, infer_types, random_tensor

FIRST_SM_WITH_TF32 = 80
# An engine may hold weights in a wider form, and holds its kernels.
ROOM_PER_BYTE, ROOM_BYTES = 3, 20_000_000


def build(order: Order) -> Built:
    model = storage.load_structure(order.graph)
    infer_types(model)  # TensorRT needs the shapes of the tensors at which it takes over
    declare_oldest_versions(model)
    model.graph.name = "model"  # it becomes a part of each engine's file name
    storage.save(model, order.folder / "model.onnx", weights_in=order.graph.parent)
    write_json(order.folder / SETTINGS, _providers(order))
    tried = _try_on_device(order, model.graph)
    require_offload(order.folder, order.folder)
    (order.folder / "profile.json").unlink()
    built: Built = {"built_with": tried["versions"], "notes": _notes(order.folder, tried)}
    if order.precision == "fp32":
        built["tf32"] = tried["allows_tf32"] and order.facts["gpu"]["sm"] >= FIRST_SM_WITH_TF32
    return built


def _providers(order: Order) -> Providers:
    given = order.options.get("provider_options", {})
    if order.options["provider"] == "cuda":
        return {CUDA: for_cuda(given)}
    return {TENSORRT: for_tensorrt(given, order.precision), CUDA: for_cuda(given)}


def _try_on_device(order: Order, graph: onnx.GraphProto) -> dict[str, Any]:
    assert order.device, "this backend builds on the device"
    room = ROOM_BYTES
    if order.options["provider"] == "tensorrt":
        room += ROOM_PER_BYTE * sum(file.stat().st_size for file in order.folder.iterdir())
    with tempfile.TemporaryDirectory(dir=order.folder.parent) as scratch:
        _write_random_inputs(graph, Path(scratch, "inputs.npz"))
        return order.device.work(
            f"{trial.__name__}:try_model",
            order.folder,
            room,
            artifact=order.device.send(order.folder),
            inputs=f"{order.device.send(Path(scratch))}/inputs.npz",
        )


def _write_random_inputs(graph: onnx.GraphProto, file: Path) -> None:
    generator = np.random.default_rng(0)
    tensors = (
        random_tensor(generator, dtype, [length or 1 for length in shape])
        for dtype, shape in map(describe, graph.input)
    )
    np.savez(file, *tensors)


def _notes(artifact: Path, tried: dict[str, Any]) -> list[str]:
    notes = []
    if any(artifact.glob("*.engine")):
        notes.append(
            "load_ms is with the artifact's TensorRT engines; the start that built them took "
            f"{tried['load_s']:,.1f} s."
        )
    if tried["late_engines"]:
        notes.append(
            "Some shapes depend on the data, so TensorRT builds engines for them in the first run "
            "(first_run_ms), and again whenever an input gives a larger or smaller one."
        )
    return notes
