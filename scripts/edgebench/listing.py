"""The files of a user's folder, by their paths under it. The Snakefile loads this."""

import os
from pathlib import Path

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".jp2", ".png", ".bmp", ".gif", ".tif", ".tiff"),
    *(".webp", ".avif", ".ppm", ".pgm", ".pbm", ".pnm"),
)
UNREADABLE_SUFFIXES = (
    *(".heic", ".heif", ".jxl", ".exr", ".dcm", ".svg"),
    *(".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2"),
)
# What file managers, archivers and network drives leave behind.
LITTER = {"thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin", "icon\r"}


def files_under(folder: Path) -> list[str]:
    """In a fixed order, through links, and without litter. A closed folder counts as a file."""
    found: list[str] = []

    def visit(path: Path, prefix: str, above: set[Path]) -> None:
        real = path.resolve()
        if real in above:  # a link back up the tree
            return
        try:
            with os.scandir(path) as entries:
                is_folder = {entry.name: _is_folder(entry) for entry in entries}
        except OSError:
            found.append(prefix or ".")
            return
        for name in sorted(name for name in is_folder if not is_litter(name)):
            if is_folder[name]:
                visit(path / name, f"{prefix}{name}/", above | {real})
            else:
                found.append(prefix + name)

    visit(folder, "", set())
    return found


def folders_in(folder: Path) -> list[str]:
    return sorted(
        each.name for each in folder.glob("*") if each.is_dir() and not is_litter(each.name)
    )


def _is_folder(entry: os.DirEntry[str]) -> bool:
    # DirEntry.is_dir is quicker, but raises on a link to itself.
    return Path(entry).is_dir() if entry.is_symlink() else entry.is_dir()


def is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in LITTER


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def is_unreadable_image(name: str) -> bool:
    return name.lower().endswith(UNREADABLE_SUFFIXES)


def is_text(name: str) -> bool:
    """A YOLO label file, or the list of classes that lies among them."""
    return name.lower().endswith((".txt", ".names"))


def stem_of(name: str) -> str:
    return name.rpartition(".")[0]
