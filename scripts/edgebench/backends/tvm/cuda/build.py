"""Compiles an ONNX graph for the device's GPU: a shared library, and a cubin of its kernels."""

import tempfile
from pathlib import Path
from typing import Any

from edgebench.agent import installed
from edgebench.api.backend import BuildRequest, BuildResult, RemoteBuilder
from edgebench.api.precision import FP16
from edgebench.backends.tvm.cuda.lowering import Lowered, lower
from edgebench.backends.tvm.cuda.settings import LIBRARY_NAMES, Settings
from edgebench.backends.tvm.cuda.spec import OWN_BUILD
from edgebench.backends.tvm.device import cuda_compiler, module_files
from edgebench.backends.tvm.device.nvcc import SOURCE, NvccError, compile_cubin
from edgebench.backends.tvm.linker import require_linker
from edgebench.backends.tvm.record import CALLS
from edgebench.backends.tvm.runtime import DESCRIPTION, LIBRARY
from edgebench.errors import Failed, Unsupported
from edgebench.files import write_json

COMPILER = cuda_compiler.__name__
CUBIN_ROOM = 100_000_000
OLDEST_TF32_SM = 80


def build(request: BuildRequest) -> BuildResult:
    settings, folder = Settings.of(request.options), request.folder
    if settings.libs:
        return _build_with_libraries(request, settings)
    linker = require_linker(request.facts["arch"])
    lowered = lower(request.graph, request.facts, settings)
    _describe(folder, lowered)
    executable = cuda_compiler.generate(folder, lowered.module, lowered.description["target"])
    executable.export_library(str(folder / LIBRARY), fcompile=linker.link)
    _compile_kernels(request, settings)
    return BuildResult(records=[SOURCE, CALLS])


def _describe(folder: Path, lowered: Lowered) -> None:
    write_json(folder / DESCRIPTION, lowered.description)
    write_json(folder / CALLS, lowered.calls)


def _compile_kernels(request: BuildRequest, settings: Settings) -> None:
    source, sm = (request.folder / SOURCE).read_text(), request.facts["gpu"]["sm"]
    if settings.builds_on_device:
        function, arguments = "edgebench.backends.tvm.device.nvcc:compile_cubin", {"sm": sm}
        _device(request).work(
            function,
            request.folder,
            CUBIN_ROOM,
            source=source,
            nvcc=settings.device_nvcc,
            **arguments,
        )
        return
    try:
        compile_cubin(request.folder, source, sm, settings.nvcc)
    except NvccError as error:
        raise Failed(str(error)) from None


def _build_with_libraries(request: BuildRequest, settings: Settings) -> BuildResult:
    """Only a TVM that was built with a library can write the calls to it."""
    device = _device(request)
    found = device.work(f"{COMPILER}:inspect", request.folder, 0, libs=settings.libs)
    _require_fit(found)
    lowered = lower(request.graph, request.facts, settings)
    functions = lowered.description["functions"]
    if not any("library" in function for function in functions):
        raise Unsupported(f"TVM hands {settings.library_names} no layer of this graph")
    _describe(request.folder, lowered)
    _generate_on_device(request, lowered)
    _compile_kernels(request, settings)
    # TVM allows cuDNN the tensor cores, and forbids TensorRT TF32.
    by_cudnn = {each["precision"] for each in functions if each.get("library") == "cudnn"}
    return BuildResult(
        records=[SOURCE, CALLS],
        built_with={"tvm": found["version"]},
        tf32="fp32" in by_cudnn and request.facts["gpu"]["sm"] >= OLDEST_TF32_SM,
    )


def _require_fit(found: dict[str, Any]) -> None:
    if found["missing"]:
        names = " and ".join(LIBRARY_NAMES[name] for name in found["missing"])
        raise Unsupported(f"the device's TVM is built without {names}; {OWN_BUILD}")
    own = installed.version("tvm") or ""
    if installed.is_older(found["version"], own) or installed.is_older(own, found["version"]):
        raise Failed(
            f"the device's TVM {found['version']} cannot read the modules of TVM {own}; {OWN_BUILD}"
        )


def _generate_on_device(request: BuildRequest, lowered: Lowered) -> None:
    device = _device(request)
    with tempfile.TemporaryDirectory(dir=request.folder.parent) as scratch:
        module_files.save(lowered.module, Path(scratch))
        size = sum(file.stat().st_size for file in Path(scratch).iterdir())
        device.work(
            f"{COMPILER}:build_with_libraries",
            request.folder,
            room=4 * size + CUBIN_ROOM,
            sent=device.send(Path(scratch)),
            target=lowered.description["target"],
            libs=lowered.description["libs"],
            half=request.precision == FP16,
        )


def _device(request: BuildRequest) -> RemoteBuilder:
    assert request.device, "the backend says that it builds on the device"
    return request.device
