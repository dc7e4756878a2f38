"""Compiles an ONNX graph for the device's GPU: a shared library, and a cubin of its kernels."""

import tempfile
from pathlib import Path
from typing import Any

from edgebench.agent import installed
from edgebench.api.backend import Built, Order, Workshop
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


def build(order: Order) -> Built:
    settings, folder = Settings.of(order.options), order.folder
    if settings.libs:
        return _build_with_libraries(order, settings)
    linker = require_linker(order.facts["arch"])
    lowered = lower(order.graph, order.facts, settings)
    _describe(folder, lowered)
    executable = cuda_compiler.generate(folder, lowered.module, lowered.description["target"])
    executable.export_library(str(folder / LIBRARY), fcompile=linker.link)
    _compile_kernels(order, settings)
    return Built(records=[SOURCE, CALLS])


def _describe(folder: Path, lowered: Lowered) -> None:
    write_json(folder / DESCRIPTION, lowered.description)
    write_json(folder / CALLS, lowered.calls)


def _compile_kernels(order: Order, settings: Settings) -> None:
    source, sm = (order.folder / SOURCE).read_text(), order.facts["gpu"]["sm"]
    if settings.builds_on_device:
        function, arguments = "edgebench.backends.tvm.device.nvcc:compile_cubin", {"sm": sm}
        _device(order).work(
            function,
            order.folder,
            CUBIN_ROOM,
            source=source,
            nvcc=settings.device_nvcc,
            **arguments,
        )
        return
    try:
        compile_cubin(order.folder, source, sm, settings.nvcc)
    except NvccError as error:
        raise Failed(str(error)) from None


def _build_with_libraries(order: Order, settings: Settings) -> Built:
    """Only a TVM that was built with a library can write the calls to it."""
    device = _device(order)
    found = device.work(f"{COMPILER}:inspect", order.folder, 0, libs=settings.libs)
    _require_fit(found)
    lowered = lower(order.graph, order.facts, settings)
    functions = lowered.description["functions"]
    if not any("library" in function for function in functions):
        raise Unsupported(f"TVM hands {settings.library_names} no layer of this graph")
    _describe(order.folder, lowered)
    _generate_on_device(order, lowered)
    _compile_kernels(order, settings)
    # TVM allows cuDNN the tensor cores, and forbids TensorRT TF32.
    by_cudnn = {each["precision"] for each in functions if each.get("library") == "cudnn"}
    return Built(
        records=[SOURCE, CALLS],
        built_with={"tvm": found["version"]},
        tf32="fp32" in by_cudnn and order.facts["gpu"]["sm"] >= OLDEST_TF32_SM,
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


def _generate_on_device(order: Order, lowered: Lowered) -> None:
    device = _device(order)
    with tempfile.TemporaryDirectory(dir=order.folder.parent) as scratch:
        module_files.save(lowered.module, Path(scratch))
        size = sum(file.stat().st_size for file in Path(scratch).iterdir())
        device.work(
            f"{COMPILER}:build_with_libraries",
            order.folder,
            room=4 * size + CUBIN_ROOM,
            sent=device.send(Path(scratch)),
            target=lowered.description["target"],
            libs=lowered.description["libs"],
            half=order.precision == "fp16",
        )


def _device(order: Order) -> Workshop:
    assert order.device, "the backend says that it builds on the device"
    return order.device
