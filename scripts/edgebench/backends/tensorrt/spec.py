"""An engine fits one GPU and one version of TensorRT, so it is built on the device."""

from dataclasses import replace
from functools import partial

from edgebench.agent.installed import file_key
from edgebench.api.backend import FP32, Backend, Facts, Options, Recipe, Runtime
from edgebench.backends.tensorrt.command import check_extra_args
from edgebench.backends.tensorrt.recipes import CALIBRATION_CACHE, FP16_ALLOWED, SYMMETRIC_QDQ
from edgebench.backends.tensorrt.target import Target
from edgebench.errors import ConfigError
from edgebench.quantization.recipes import FP16

RUNTIME = Runtime(
    "tensorrt", "", install="install python3-libnvinfer, from JetPack or NVIDIA's repository"
)


def _target(options: Options, facts: Facts) -> Target:
    return Target(facts | {"runtimes.tensorrt": facts["runtimes"].get("tensorrt")}, options)


def _recipe(options: Options, precision: str, facts: Facts) -> Recipe:
    target = _target(options, facts)
    return {
        "fp32": FP32,
        "fp16": FP16 if target.is_strongly_typed else FP16_ALLOWED,
        "int8": SYMMETRIC_QDQ if target.takes_qdq else CALIBRATION_CACHE,
    }[precision]


def _refusal(options: Options, precision: str, facts: Facts) -> str | None:
    return _target(options, facts).refusal(precision)


def _configure(options: Options) -> Backend:
    if "gpu_fallback" in options and "dla_core" not in options:
        raise ConfigError("gpu_fallback: it is for the DLA, so set `dla_core` too")
    if options.get("cuda_graph") and "dla_core" in options:
        raise ConfigError("cuda_graph: a CUDA graph cannot record work on the DLA, so drop it")
    check_extra_args(options.get("extra_args", []))
    plugins = tuple(options.get("plugins", []))
    return replace(
        BACKEND,
        recipe=partial(_recipe, options),
        refusal=partial(_refusal, options),
        device_files=plugins,
        target_facts=(*BACKEND.target_facts, *(f"files.{file_key(path)}" for path in plugins)),
    )


BACKEND = Backend(
    "edgebench.backends.tensorrt",
    "onnx",
    partial(_recipe, {}),
    (RUNTIME,),
    refusal=partial(_refusal, {}),
    target_facts=("gpu", "runtimes.tensorrt"),
    builds_on_device=True,
    configure=_configure,
)
