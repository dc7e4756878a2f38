"""The artifact is the graph, the providers' options, and the engines that TensorRT builds of it.

Building them once means that every process measures the same ones, and starts in seconds.
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from edgebench.api.backend import BuildRequest, BuildResult, Options
from edgebench.api.precision import FP16, FP32, INT8, Precision
from edgebench.backends.onnxruntime.build import declare_oldest_versions
from edgebench.backends.onnxruntime.device.providers import CUDA, SETTINGS, TENSORRT, Providers
from edgebench.backends.onnxruntime.device.trial import try_model
from edgebench.backends.onnxruntime.gpu.readback import require_offload
from edgebench.files import write_json
from edgebench.graph import storage
from edgebench.graph.tensors import describe, infer_types, random_tensor

FIRST_SM_WITH_TF32 = 80
# An engine may hold weights in a wider form, and holds its kernels.
ROOM_PER_BYTE, ROOM_BYTES = 3, 20_000_000

TENSORRT_PREFIX = "trt_"
# INT8 may use FP16 for the layers that are not quantized.
PRECISION_FLAGS = {
    FP32: (),
    FP16: ("trt_fp16_enable",),
    INT8: ("trt_fp16_enable", "trt_int8_enable"),
}


def build(request: BuildRequest) -> BuildResult:
    model = storage.load_structure(request.graph)
    infer_types(model)  # TensorRT needs the shapes of the tensors at which it takes over
    declare_oldest_versions(model)
    model.graph.name = "model"  # it becomes a part of each engine's file name
    storage.save(model, request.folder / "model.onnx", weights_in=request.graph.parent)
    write_json(request.folder / SETTINGS, _providers(request))
    tried = _try_on_device(request, model.graph)
    require_offload(request.folder, request.folder)
    (request.folder / "profile.json").unlink()
    built: BuildResult = {"built_with": tried["versions"], "notes": _notes(request.folder, tried)}
    if request.precision == FP32:
        built["tf32"] = tried["allows_tf32"] and request.facts["gpu"]["sm"] >= FIRST_SM_WITH_TF32
    return built


def _providers(request: BuildRequest) -> Providers:
    given = request.options.get("provider_options", {})
    if request.options["provider"] == "cuda":
        return {CUDA: _for_cuda(given)}
    return {TENSORRT: _for_tensorrt(given, request.precision), CUDA: _for_cuda(given)}


def _for_cuda(given: Options) -> dict[str, str]:
    """Its switches are 1 and 0."""
    return {
        name: value if isinstance(value, str) else str(int(value))
        for name, value in given.items()
        if not name.startswith(TENSORRT_PREFIX)
    }


def _for_tensorrt(given: Options, precision: Precision) -> dict[str, str]:
    """Its switches are True and False; old versions take nothing else."""
    return {
        name: str(int(value) if isinstance(value, float) else value)  # JSON Schema's integer: 2.0
        for name, value in (given | dict.fromkeys(PRECISION_FLAGS[precision], True)).items()
        if name.startswith(TENSORRT_PREFIX)
    }


def _try_on_device(request: BuildRequest, graph: onnx.GraphProto) -> dict[str, Any]:
    assert request.device, "this backend builds on the device"
    room = ROOM_BYTES
    if request.options["provider"] == "tensorrt":
        room += ROOM_PER_BYTE * sum(file.stat().st_size for file in request.folder.iterdir())
    with tempfile.TemporaryDirectory(dir=request.folder.parent) as scratch:
        _write_random_inputs(graph, Path(scratch, "inputs.npz"))
        return request.device.work(
            f"{try_model.__module__}:{try_model.__name__}",
            request.folder,
            room,
            artifact=request.device.send(request.folder),
            inputs=f"{request.device.send(Path(scratch))}/inputs.npz",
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
