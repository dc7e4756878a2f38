"""Runs an artifact with the CUDA provider. It does not import with a build that lacks it."""

from pathlib import Path
from time import perf_counter
from typing import Any, Dict

from edgebench.api.tensors import Tensors
from edgebench.backends.onnxruntime import runtime
from edgebench.backends.onnxruntime.device import blocking
from edgebench.backends.onnxruntime.device.providers import CUDA, open_on_gpu, require_built_in

require_built_in(CUDA)

versions = runtime.versions


class Session(runtime.Session):
    def parts(self, inputs: Tensors) -> Dict[str, float]:
        """Computing includes launching the kernels, and any node that is left to the CPU."""
        binding = self._session.io_binding()
        for name in self._outputs:
            binding.bind_output(name, "cuda")
        start = perf_counter()
        for name, tensor in inputs.items():
            binding.bind_cpu_input(name, tensor)  # which copies it to where it is first read
        binding.synchronize_inputs()
        copied = perf_counter()
        self._session.run_with_iobinding(binding)
        binding.synchronize_outputs()
        computed = perf_counter()
        binding.copy_outputs_to_cpu()
        return {
            "copy_in_ms": (copied - start) * 1000,
            "compute_ms": (computed - copied) * 1000,
            "copy_out_ms": (perf_counter() - computed) * 1000,
        }

    def write_profile(self, folder: Path, inputs: Tensors, runs: int) -> None:
        module = type(self).__module__
        blocking.write_profile(module, self._folder, self._threads, folder, inputs, runs)

    def end_with_profile(self, folder: Path, inputs: Tensors, runs: int) -> None:
        del self._session  # or the GPU would hold the model three times
        super().write_profile(folder, inputs, runs)

    def _create(self, options: Any) -> Any:
        return open_on_gpu(self._folder, options)
