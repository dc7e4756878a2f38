"""Generates a scheduled module's code: on the host, or where the user's own build of TVM is."""

import os
from pathlib import Path
from typing import Any, Dict, Iterator, List

import tvm_ffi

from edgebench.agent import installed
from edgebench.backends.tvm.device import module_files
from edgebench.backends.tvm.device.nvcc import SOURCE
from edgebench.backends.tvm.runtime import LIBRARY

# What a build registers if it can write the calls to a library, and make them.
NEEDED = {
    "cudnn": ("relax.ext.cudnn", "ffi.Module.load_from_bytes.cudnn_json"),
    "cublas": ("relax.ext.cublas", "ffi.Module.load_from_bytes.cublas_json"),
    "tensorrt": ("relax.ext.tensorrt", "relax.is_tensorrt_runtime_enabled"),
}


def inspect(folder: Path, libs: List[str]) -> Dict[str, Any]:
    import tvm  # noqa: F401  (registers what it has)

    def has(name: str) -> bool:
        function = tvm_ffi.get_global_func(name, allow_missing=True)
        return function is not None and (not name.endswith("_enabled") or function())

    missing = [library for library in libs if not all(map(has, NEEDED[library]))]
    return {"missing": missing, "version": installed.version("tvm")}


def build_with_libraries(
    folder: Path, sent: str, target: Dict[str, Any], libs: List[str], half: bool
) -> None:
    import tvm
    from tvm import relax

    module = module_files.load(Path(sent))
    # Otherwise every process that loads the model would build the engines anew.
    engines = {"build_at_compile_time": True, "use_fp16": half}
    config = {"relax.ext.tensorrt.options": engines} if "tensorrt" in libs else {}
    with tvm.transform.PassContext(config=config):
        module = relax.transform.RunCodegen()(module)
    generate(folder, module, target).export_library(str(folder / LIBRARY))


def generate(folder: Path, module: Any, target: Dict[str, Any]) -> Any:
    """The executable holds its kernels as CUDA source, which is also written to `folder`."""
    import tvm
    from tvm import relax

    os.environ["TVM_COMPILE_FORCE_FALLBACK"] = "1"  # even beside a GPU, nvcc is left to the caller
    # nvcc unrolls in a fraction of the time that TVM would take.
    with tvm.transform.PassContext(config={"tirx.UnrollLoop": {"explicit_unroll": False}}):
        executable = relax.build(module, tvm.target.Target(target), relax_pipeline="default_build")
    (folder / SOURCE).write_text("".join(_cuda_sources(executable.mod)))
    return executable


def _cuda_sources(module: Any) -> Iterator[str]:
    if module.kind == "cuda":
        yield module.inspect_source("cuda")
    for imported in module.imports:
        yield from _cuda_sources(imported)
