"""Opens a session on the GPU, or fails. Left to itself, ONNX Runtime would go on with the CPU."""

import json
import os
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Dict, Iterator, Optional

import onnxruntime as ort

from edgebench.agent.installed import is_older
from edgebench.backends.onnxruntime.device import causes
from edgebench.errors import Failed, failure

CPU, CUDA, TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"
SETTINGS = "providers.json"  # in the artifact: the options of each provider, the first one first
OLDEST_VERSION = "1.10"
OTHER_BUILD = (
    "install the onnxruntime-gpu that was built for the device's JetPack or CUDA in its place, "
    "or name a Python that has it in `python`"
)

Providers = Dict[str, Dict[str, str]]


def read_providers(artifact: Path) -> Providers:
    return json.loads((artifact / SETTINGS).read_text(encoding="utf-8"))


def require_built_in(provider: str) -> None:
    if provider not in ort.get_available_providers():
        raise Failed(f"onnxruntime {ort.__version__} has no {provider}; {OTHER_BUILD}")
    if is_older(ort.__version__, OLDEST_VERSION):
        raise Failed(
            f"onnxruntime {ort.__version__} is too old for the GPU; install {OLDEST_VERSION} or "
            "newer, or name a Python that has it in `python`"
        )


def open_on_gpu(artifact: Path, options: Any, engines: Optional[Path] = None) -> Any:
    """TensorRT looks for its engines in the folder `engines`, and leaves new ones there."""
    providers = read_providers(artifact)
    for name in providers:
        require_built_in(name)
    if TENSORRT in providers:
        cache = {"trt_engine_cache_enable": "True", "trt_engine_cache_path": str(engines)}
        providers[TENSORRT].update(cache)
        # TensorRT optimizes for itself, and cannot parse all that these passes make of Q/DQ pairs.
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL

    def create() -> Any:
        # Up to 1.12 an engine is named after the model's path, so that must be the same anywhere.
        with _working_in(artifact):
            return ort.InferenceSession(
                "model.onnx", options, providers=[*providers.items(), (CPU, {})]
            )

    try:
        session = create()
    except Exception as error:
        raise _refusal(f"{next(iter(providers))} cannot load the model", str(error)) from error
    absent = [name for name in providers if name not in session.get_providers()]
    if absent:
        del session
        # The cause was only printed. A first try that was overheard would lose a crash's log.
        raise _refusal(f"{absent[0]} did not load", causes.printed_by(create))
    session.disable_fallback()  # or a run that fails is repeated on the next provider
    return session


def _refusal(event: str, said: str) -> Failed:
    cause = causes.find(said)
    message = f"{event} in onnxruntime {ort.__version__}: {cause}{causes.remedy(cause)}"
    return failure(message, transient=causes.is_transient(cause))


@contextmanager
def _working_in(folder: Path) -> Iterator[None]:
    before = Path.cwd()
    os.chdir(str(folder))
    try:
        yield
    finally:
        os.chdir(str(before))
