"""The files of a user's folder."""

import os
from pathlib import Path

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm"}


def files_under(folder: Path) -> list[Path]:
    """In a fixed order, through links, and without hidden files or folders."""
    found, seen = [], set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen:  # a link back up the tree
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [Path(parent, name) for name in sorted(files) if not name.startswith(".")]
    return found


def is_image(file: Path) -> bool:
    return file.suffix.lower() in IMAGE_SUFFIXES


def images_under(folder: Path) -> list[Path]:
    return [file for file in files_under(folder) if is_image(file)]
