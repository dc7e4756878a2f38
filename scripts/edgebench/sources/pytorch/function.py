"""`file.py:function`, which returns a PyTorch model, alone or with example inputs."""

from pathlib import Path

import torch

from edgebench.api.source import About
from edgebench.errors import Failed
from edgebench.graph.shapes import ShapeSettings
from edgebench.sources.pytorch.conversion import export_pytorch
from edgebench.user_code import load_function


def export(exported: Path, source: Path, file: Path, name: str, shape: ShapeSettings) -> About:
    torch.manual_seed(0)
    result = load_function(file, name)()
    model, examples = result if isinstance(result, tuple) and len(result) == 2 else (result, None)
    if not isinstance(model, torch.nn.Module | torch.export.ExportedProgram):
        raise Failed(
            f"{file}:{name} must return a PyTorch module, or a pair of one and its example "
            f"inputs, not {type(model).__name__}"
        )
    return {"notes": export_pytorch(model, exported, source, shape, examples)}
