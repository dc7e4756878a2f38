"""The copy of a model that the export leaves, run by PyTorch. It takes and returns tuples."""

import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cloudpickle
import torch
import torchvision  # noqa: F401  (registers its operators, such as nms)

from edgebench.api.session import BaseSession
from edgebench.api.tensors import Tensors
from edgebench.files import read_json

NAMES = "names.json"
PROGRAM = "model.pt2"
MODULE = "model.pickle"
TRACE = "model.torchscript"


def versions() -> dict[str, str]:
    return {"PyTorch": torch.__version__.partition("+")[0]}


class Session(BaseSession):
    def __init__(self, folder: Path, threads: int) -> None:
        torch.set_num_threads(threads)
        names = read_json(folder / NAMES)
        self._inputs, self._outputs = names["inputs"], names["outputs"]
        self._model = _load_model(folder)

    def run(self, inputs: Tensors) -> Tensors:
        # Copies, since a model may write into its inputs.
        with torch.no_grad():
            outputs = self._model(*(torch.from_numpy(inputs[name].copy()) for name in self._inputs))
        pairs = zip(self._outputs, outputs, strict=True)
        return {name: tensor.numpy(force=True) for name, tensor in pairs}


def save_traced(folder: Path, module: Any, trace: Callable[[], Any]) -> None:
    """The module itself if it can be pickled: only it shows a branch that the trace has lost."""
    try:
        content = cloudpickle.dumps(module)
    except (pickle.PickleError, RuntimeError, TypeError):
        trace().save(str(folder / TRACE))
    else:
        # Classes from the modules beside the user's file are pickled by name.
        (folder / MODULE).write_bytes(pickle.dumps(sys.path) + content)


def _load_model(folder: Path) -> Any:
    if (folder / PROGRAM).exists():
        return torch.export.load(folder / PROGRAM).module()
    if (folder / TRACE).exists():
        return torch.jit.load(folder / TRACE)
    with (folder / MODULE).open("rb") as content:
        sys.dont_write_bytecode = True  # leave no __pycache__ among the user's files
        sys.path += [each for each in pickle.load(content) if each not in sys.path]
        return pickle.load(content)
