"""A session of TI's ONNX Runtime, to compile or to run."""

import os
from pathlib import Path
from typing import Dict, Optional

from edgebench.api.tensors import Tensors
from edgebench.errors import Failed

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # in case this build is not TI's

import onnxruntime as ort

COMPILING, RUNNING = "TIDLCompilationProvider", "TIDLExecutionProvider"
VERSION: str = ort.__version__


def require(provider: str) -> None:
    if provider not in ort.get_available_providers():
        raise Failed(f"onnxruntime {VERSION} has no {provider}, so it is not TI's build")


class Engine:
    def __init__(
        self,
        model: Path,
        provider: str,
        options: Dict[str, str],
        threads: int = 1,
        optimize: bool = False,
        profile_in: Optional[Path] = None,
    ) -> None:
        require(provider)
        settings = ort.SessionOptions()
        settings.intra_op_num_threads = threads
        if not optimize:
            settings.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        if profile_in:
            settings.enable_profiling = True
            settings.profile_file_prefix = str(profile_in / "profile")
        self._session = ort.InferenceSession(
            str(model),
            sess_options=settings,
            providers=[provider, "CPUExecutionProvider"],
            provider_options=[options, {}],
        )
        if provider not in self._session.get_providers():
            raise Failed(f"{provider} did not load, and onnxruntime fell back to the CPU")
        self._session.disable_fallback()
        self._outputs = [output.name for output in self._session.get_outputs()]

    def run(self, inputs: Tensors) -> Tensors:
        return dict(zip(self._outputs, self._session.run(self._outputs, inputs)))

    def benchmark_data(self) -> Dict[str, int]:
        return self._session.get_TI_benchmark_data()

    def write_trace(self, folder: Path) -> None:
        Path(self._session.end_profiling()).rename(folder / "profile.json")
