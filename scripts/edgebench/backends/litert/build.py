"""The artifact is the flatbuffer itself: XNNPACK packs its weights when it loads."""

import shutil
from pathlib import Path

from edgebench.api.backend import BuildRequest


def build(request: BuildRequest) -> None:
    shutil.copyfile(request.graph, request.folder / "model.tflite")


def from_tflite(source: Path, simplified: Path, converted: Path) -> None:
    """A .tflite source needs no conversion."""
    shutil.copyfile(source / "model.tflite", converted)
