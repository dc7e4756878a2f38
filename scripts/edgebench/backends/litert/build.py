"""The artifact is the flatbuffer itself: XNNPACK packs its weights when it loads."""

import shutil
from pathlib import Path
from typing import Any


def build(graph: Path, folder: Path, facts: dict[str, Any]) -> None:
    shutil.copyfile(graph, folder / "model.tflite")
