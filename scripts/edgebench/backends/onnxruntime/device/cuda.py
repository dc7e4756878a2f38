"""Runs an artifact with the CUDA provider. It does not import with a build that lacks it."""

import os
import pickle
import subprocess
import sys
from pathlib import Path
from time import perf_counter
from typing import Any, Dict

from edgebench.api.tensors import Tensors
from edgebench.backends.onnxruntime import runtime
from edgebench.backends.onnxruntime.device.providers import (
    CUDA,
    cause_in,
    is_transient,
    open_on_gpu,
    require_built_in,
)
from edgebench.errors import failure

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
        """In a process whose CUDA launches block. Else a kernel's time is that of its launch.

        CUDA reads the variable once, as it starts, so it is too late for this process.
        """
        child = subprocess.Popen(
            [sys.executable, "-m", __name__],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=dict(os.environ, CUDA_LAUNCH_BLOCKING="1"),
        )
        request = pickle.dumps((type(self), self._folder, self._threads, folder, inputs, runs))
        said = child.communicate(request)[1].decode(errors="replace")
        sys.stderr.write(said)
        if child.returncode:
            cause = cause_in(said)
            raise failure(
                f"the profiling process ended with status {child.returncode}: {cause}",
                transient=is_transient(cause),
            )

    def end_with_profile(self, folder: Path, inputs: Tensors, runs: int) -> None:
        del self._session  # or the GPU would hold the model three times
        super().write_profile(folder, inputs, runs)

    def _create(self, options: Any) -> Any:
        return open_on_gpu(self._folder, options)


if __name__ == "__main__":
    session_type, artifact, threads, *request = pickle.load(sys.stdin.buffer)
    session_type(artifact, threads).end_with_profile(*request)
