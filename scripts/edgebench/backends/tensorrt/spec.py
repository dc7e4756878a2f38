"""An engine fits one GPU and one version of TensorRT, so it is built on the device."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from edgebench.agent.installed import file_key
from edgebench.api.backend import FLOAT_GRAPH, Backend, Options, Recipe, RuntimePackage
from edgebench.api.facts import Facts
from edgebench.api.plugins import Ref
from edgebench.api.precision import FP16, FP32, INT8, Precision
from edgebench.backends.tensorrt.command import check_extra_args
from edgebench.backends.tensorrt.recipes import CALIBRATION_CACHE, FP16_ALLOWED, SYMMETRIC_QDQ
from edgebench.backends.tensorrt.target import Target
from edgebench.errors import ConfigError
from edgebench.quantization.recipes import FP16_GRAPH

PACKAGE = "edgebench.backends.tensorrt"
RUNTIME = RuntimePackage(
    "tensorrt", "", install="install python3-libnvinfer, from JetPack or NVIDIA's repository"
)


def _target(options: Options, facts: Facts) -> Target:
    return Target({**facts, "runtimes.tensorrt": facts["runtimes"].get("tensorrt")}, options)


def _recipe(options: Options, precision: Precision, facts: Facts) -> Recipe:
    target = _target(options, facts)
    return {
        FP32: FLOAT_GRAPH,
        FP16: FP16_GRAPH if target.is_strongly_typed else FP16_ALLOWED,
        INT8: SYMMETRIC_QDQ if target.takes_qdq else CALIBRATION_CACHE,
    }[precision]


def _unsupported_reason(options: Options, precision: Precision, facts: Facts) -> str | None:
    return _target(options, facts).unsupported_reason(precision)


def _configure(backend: Backend) -> Backend:
    options = backend.options
    if "gpu_fallback" in options and "dla_core" not in options:
        raise ConfigError("gpu_fallback: it is for the DLA, so set `dla_core` too")
    if options.get("cuda_graph") and "dla_core" in options:
        raise ConfigError("cuda_graph: a CUDA graph cannot record work on the DLA, so drop it")
    check_extra_args(options.get("extra_args", []))
    plugins = tuple(options.get("plugins", []))
    return replace(
        backend,
        recipe=partial(_recipe, options),
        unsupported_reason=partial(_unsupported_reason, options),
        device_files=plugins,
        target_facts=(*backend.target_facts, *(f"files.{file_key(path)}" for path in plugins)),
    )


BACKEND = Backend(
    name="tensorrt",
    environment="onnx",
    packages=(RUNTIME,),
    compiler=Ref(f"{PACKAGE}.build"),
    runtime=Ref(f"{PACKAGE}.runtime"),
    inspector=Ref(f"{PACKAGE}.readback"),
    profile_reader=Ref(f"{PACKAGE}.profile"),
    rounding_reader=Ref(f"{PACKAGE}.errors"),
    recipe=partial(_recipe, {}),
    unsupported_reason=partial(_unsupported_reason, {}),
    target_facts=("gpu", "runtimes.tensorrt"),
    builds_on_device=True,
    options_schema=Path(__file__).with_name("options.json"),
    configure=_configure,
)
