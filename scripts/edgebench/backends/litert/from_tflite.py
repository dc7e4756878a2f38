"""A .tflite source needs no conversion."""

import shutil
from pathlib import Path


def convert(source: Path, simplified: Path, converted: Path) -> None:
    shutil.copyfile(source / "model.tflite", converted)
