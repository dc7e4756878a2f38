"""The copy that the export left, run by PyTorch."""

from pathlib import Path

import torch

from edgebench.api.session import BaseSession
from edgebench.api.tensors import Tensors
from edgebench.sources.pytorch.stored import load_model, load_names


def versions() -> dict[str, str]:
    return {"PyTorch": torch.__version__.partition("+")[0]}


class Session(BaseSession):
    def __init__(self, folder: Path, threads: int) -> None:
        torch.set_num_threads(threads)
        self._inputs, self._outputs = load_names(folder)
        self._model = load_model(folder)

    def run(self, inputs: Tensors) -> Tensors:
        # Copies, since a model may write into its inputs.
        with torch.no_grad():
            outputs = self._model(*(torch.from_numpy(inputs[name].copy()) for name in self._inputs))
        pairs = zip(self._outputs, outputs, strict=True)
        return {name: tensor.numpy(force=True) for name, tensor in pairs}
