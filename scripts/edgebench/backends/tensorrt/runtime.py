"""The device side of TensorRT."""

import json
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, Callable, Dict

import numpy as np
import tensorrt as trt

from edgebench.api.session import BaseSession
from edgebench.api.tensors import Tensors
from edgebench.backends.tensorrt.device import files, layer_times
from edgebench.backends.tensorrt.device.cuda import Buffer, Cuda
from edgebench.backends.tensorrt.device.engine import Engine, Port
from edgebench.errors import Failed, Transient, failure


def versions() -> Dict[str, str]:
    return {"tensorrt": trt.__version__}


class Session(BaseSession):
    def __init__(self, folder: Path, threads: int) -> None:
        manifest = json.loads((folder / "manifest.json").read_text(encoding="utf-8"))
        options = manifest["options"]
        # Before version 10, an engine has 32-bit integers in place of the graph's 64.
        self._dtypes = {name: each["dtype"] for name, each in manifest["outputs"].items()}
        self._cuda = cuda = Cuda()
        self._engine = engine = Engine(
            folder / files.ENGINE, options.get("plugins", []), options.get("dla_core")
        )
        self._inputs = {port.name: self._memory(port) for port in engine.ports if port.is_input}
        self._outputs = {p.name: self._memory(p) for p in engine.ports if not p.is_input}
        every = {**self._inputs, **self._outputs}
        engine.bind({name: b.address for name, b in every.items() if isinstance(b, Buffer)})
        self._events = [cuda.create("cudaEventCreate") for _ in range(4)]
        self._enqueue: Callable[[], None] = partial(engine.enqueue, cuda.stream)
        if options.get("cuda_graph"):
            self._capture()

    def run(self, inputs: Tensors) -> Tensors:
        self._stage(inputs)
        self._upload()
        self._enqueue()
        self._download()
        self._cuda.wait()
        return self._results()

    def parts(self, inputs: Tensors) -> Dict[str, float]:
        """By the GPU's clock. Each copy includes the host's own, to or from pinned memory."""
        cuda, events = self._cuda, self._events
        staging_ms = _time_ms(partial(self._stage, inputs))
        cuda.call("cudaEventRecord", events[0], cuda.stream)
        self._upload()
        cuda.call("cudaEventRecord", events[1], cuda.stream)
        enqueue_ms = _time_ms(self._enqueue)
        cuda.call("cudaEventRecord", events[2], cuda.stream)
        self._download()
        cuda.call("cudaEventRecord", events[3], cuda.stream)
        cuda.wait()
        upload_ms, compute_ms, download_ms = map(cuda.elapsed_ms, events, events[1:])
        return {
            "copy_in_ms": staging_ms + upload_ms,
            "compute_ms": compute_ms,
            "copy_out_ms": download_ms + _time_ms(self._results),
            "enqueue_ms": enqueue_ms,
        }

    def write_profile(self, folder: Path, inputs: Tensors, runs: int) -> None:
        self.run(inputs)  # which leaves them on the GPU
        execute = partial(self._engine.execute, self._cuda.stream, self._cuda.wait)
        layer_times.write(self._engine.context, execute, folder, runs)

    def _memory(self, port: Port) -> Any:
        if -1 in port.shape:
            from edgebench.backends.tensorrt.device.selections import Selection

            selection = Selection(self._cuda, port.dtype)
            self._engine.context.set_output_allocator(port.name, selection)
            return selection
        buffer = Buffer(self._cuda, int(np.prod(port.shape)) * np.dtype(port.dtype).itemsize)
        buffer.hold(port.dtype, port.shape)
        return buffer

    def _capture(self) -> None:
        # TensorRT finishes setting up in its first run, which cannot be recorded.
        self.run({name: np.zeros_like(buffer.tensor) for name, buffer in self._inputs.items()})
        try:
            self._enqueue = self._cuda.captured(self._enqueue)
        except Failed as error:
            cause = f"the engine cannot be a CUDA graph, so drop `cuda_graph`: {error}"
            raise failure(cause, isinstance(error, Transient)) from None

    def _stage(self, inputs: Tensors) -> None:
        for name, buffer in self._inputs.items():
            np.copyto(buffer.tensor, inputs[name], casting="unsafe")

    def _upload(self) -> None:
        for buffer in self._inputs.values():
            buffer.upload()

    def _download(self) -> None:
        for buffer in self._outputs.values():
            buffer.download()

    def _results(self) -> Tensors:
        """Copies, because the next run writes over the pinned memory."""
        outputs = self._outputs
        return {name: outputs[name].tensor.astype(dtype) for name, dtype in self._dtypes.items()}


def _time_ms(work: Callable[[], Any]) -> float:
    start = perf_counter()
    work()
    return (perf_counter() - start) * 1000
