"""trtexec's arguments. Each version has its own, and fails on any that it does not know."""

from edgebench.api.precision import FP16, FP32, Precision
from edgebench.backends.tensorrt.device import files
from edgebench.backends.tensorrt.target import Target
from edgebench.errors import ConfigError

MIB = 2**20
WORKSPACE_SHARE = 0.25  # a Jetson's GPU shares its memory with the system and the builder
POOLS = "--memPoolSize="
# The flags that `extra_args` may not hold, under the reason.
RESERVED = {
    "list the precision under `precisions`": ("fp16", "bf16", "int8", "fp8", "best", "calib"),
    "use the option `dla_core`": ("useDLACore",),
    "use the option `gpu_fallback`": ("allowGPUFallback",),
    "use the option `workspace_mb`": ("workspace",),
    "use the option `cuda_graph`": ("useCudaGraph", "noCudaGraph"),
    "use the option `sparsity`": ("sparsity",),
    "use the option `plugins`": ("plugins", "staticPlugins", "dynamicPlugins"),
    "the runner feeds plain tensors to the first GPU": (
        *("inputIOFormats", "outputIOFormats", "device"),
    ),
    "edgebench sets it": (
        *("onnx", "saveEngine", "loadEngine", "buildOnly", "skipInference"),
        *("timingCacheFile", "profilingVerbosity", "exportLayerInfo"),
    ),
}


def check_extra_args(extra: list[str]) -> None:
    for flag in (argument.partition("=")[0] for argument in extra):
        for reason, names in RESERVED.items():
            if flag.removeprefix("--") in names:
                raise ConfigError(f"extra_args: {flag} is not allowed; {reason}")


def arguments(target: Target, precision: Precision, gpu_fallback: bool) -> list[str]:
    """For a build in the artifact's folder. The device adds the plugins."""
    version, options = target.version, target.options
    flags = [f"--onnx={files.GRAPH}", f"--saveEngine={files.ENGINE}"]
    flags.append("--skipInference" if version >= (8, 6) else "--buildOnly")
    if version < (8, 2):
        flags.append("--explicitBatch")
    if version >= (8,):
        flags.append(f"--timingCacheFile={files.TIMING_CACHE}")
    if version >= (8, 2):
        flags += ["--profilingVerbosity=detailed", f"--exportLayerInfo={files.LAYERS}"]
    flags += _precision(target, precision)
    if target.on_dla:
        flags.append(f"--useDLACore={options['dla_core']}")
        if gpu_fallback:
            flags.append("--allowGPUFallback")
        if version >= (8, 6) and "--verbose" not in options.get("extra_args", []):
            flags.append("--verbose")  # for the list of the layers on the DLA
    if options.get("sparsity", "disable") != "disable":
        flags.append(f"--sparsity={options['sparsity']}")
    return flags + _workspace_and_extra(target)


def _precision(target: Target, precision: Precision) -> list[str]:
    if precision == FP32 or target.is_strongly_typed:
        return []
    if precision == FP16:
        return ["--fp16"]
    # The layers without scales then run in FP16, which the DLA needs and the GPU gains by.
    return ["--int8", "--fp16", *([] if target.takes_qdq else [f"--calib={files.CALIBRATION}"])]


def _workspace_and_extra(target: Target) -> list[str]:
    usual = int(target.facts["gpu"]["memory_mb"] * 1e6 * WORKSPACE_SHARE / MIB)
    size, extra = target.options.get("workspace_mb", usual), target.options.get("extra_args", [])
    if target.version < (8, 4):
        return [f"--workspace={size}", *extra]
    # The flag may come only once, and the user may have sized other pools.
    pools = [each.removeprefix(POOLS) for each in extra if each.startswith(POOLS)]
    others = [each for each in extra if not each.startswith(POOLS)]
    return [POOLS + ",".join([f"workspace:{size}", *pools]), *others]
