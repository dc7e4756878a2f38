"""The options that each provider is given: the user's, and those that the workflow decides."""

from edgebench.api.backend import Options
from edgebench.api.precision import FP16, FP32, INT8, Precision
from edgebench.errors import ConfigError

TENSORRT_PREFIX = "trt_"
# INT8 may use FP16 for the layers that are not quantized.
PRECISION_FLAGS = {
    FP32: (),
    FP16: ("trt_fp16_enable",),
    INT8: ("trt_fp16_enable", "trt_int8_enable"),
}
# By how their names start. With these a row would not be what it says, or files would be left.
RESERVED = {
    ("trt_fp16_", "trt_bf16_", "trt_int8_"): "`precisions` decides that",
    ("trt_dla_",): "the provider does not tell what ran on a DLA; use the backend tensorrt",
    ("enable_cuda_graph", "trt_cuda_graph_"): "a CUDA graph would replay the first run's buffers",
    ("device_id",): "the first GPU is measured; choose it with CUDA_VISIBLE_DEVICES",
    (
        *("trt_engine_cache_", "trt_engine_decryption_", "trt_timing_cache_"),
        *("trt_weight_stripped_", "trt_dump_", "trt_ep_context_"),
    ): "the workflow keeps the provider's files, in the artifact",
}


def check_options(provider: str, given: Options) -> None:
    """Which other names exist depends on the device's version, which refuses those it lacks."""
    if given and provider == "cpu":
        raise ConfigError("provider_options: they need `provider: cuda` or `provider: tensorrt`.")
    for name in given:
        if name.startswith(TENSORRT_PREFIX) and provider != "tensorrt":
            raise ConfigError(f"provider_options.{name}: it needs `provider: tensorrt`.")
        for starts, reason in RESERVED.items():
            if name.startswith(starts):
                raise ConfigError(f"provider_options.{name}: it cannot be set: {reason}.")


def for_cuda(given: Options) -> dict[str, str]:
    """Its switches are 1 and 0."""
    return {
        name: value if isinstance(value, str) else str(int(value))
        for name, value in given.items()
        if not name.startswith(TENSORRT_PREFIX)
    }


def for_tensorrt(given: Options, precision: Precision) -> dict[str, str]:
    """Its switches are True and False; old versions take nothing else."""
    return {
        name: str(int(value) if isinstance(value, float) else value)  # JSON Schema's integer: 2.0
        for name, value in (given | dict.fromkeys(PRECISION_FLAGS[precision], True)).items()
        if name.startswith(TENSORRT_PREFIX)
    }
