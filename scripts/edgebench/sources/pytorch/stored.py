"""The copy of a model that the export leaves for the runtime. It takes and returns tuples."""

import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cloudpickle
import torch
import torchvision  # noqa: F401  (registers its operators, such as nms)

from edgebench.files import read_json, write_json

NAMES = "names.json"
PROGRAM = "model.pt2"
MODULE = "model.pickle"
TRACE = "model.torchscript"


def save_names(folder: Path, inputs: list[str], outputs: list[str]) -> None:
    write_json(folder / NAMES, {"inputs": inputs, "outputs": outputs})


def save_program(folder: Path, program: Any) -> None:
    torch.export.save(program, folder / PROGRAM)


def save_traced(folder: Path, module: Any, trace: Callable[[], Any]) -> None:
    """The module itself if it can be pickled: only it shows a branch that the trace has lost."""
    try:
        content = cloudpickle.dumps(module)
    except (pickle.PickleError, RuntimeError, TypeError):
        trace().save(str(folder / TRACE))
    else:
        # Classes from the modules beside the user's file are pickled by name.
        (folder / MODULE).write_bytes(pickle.dumps(sys.path) + content)


def load_names(folder: Path) -> tuple[list[str], list[str]]:
    names = read_json(folder / NAMES)
    return names["inputs"], names["outputs"]


def load_model(folder: Path) -> Any:
    if (folder / PROGRAM).exists():
        return torch.export.load(folder / PROGRAM).module()
    if (folder / TRACE).exists():
        return torch.jit.load(folder / TRACE)
    with (folder / MODULE).open("rb") as content:
        sys.dont_write_bytecode = True  # leave no __pycache__ among the user's files
        sys.path += [each for each in pickle.load(content) if each not in sys.path]
        return pickle.load(content)
