"""The artifact is the graph itself: ONNX Runtime optimizes it for the CPU when it loads."""

import shutil
from pathlib import Path
from typing import Any


def build(graph: Path, folder: Path, facts: dict[str, Any]) -> None:
    shutil.copyfile(graph, folder / "model.onnx")
