"""The artifact is the graph itself: ONNX Runtime optimizes it for the CPU when it loads."""

from pathlib import Path
from typing import Any

from edgebench.graph import storage


def build(graph: Path, folder: Path, facts: dict[str, Any]) -> None:
    storage.copy(graph, folder / "model.onnx")
