"""Which class each image belongs to: from its folder, or from a table."""

import csv
from collections import defaultdict
from pathlib import Path

from edgebench.errors import Failed


def from_folders(root: Path, images: list[Path]) -> dict[Path, int | None]:
    """A class's index is its folder's place in sorted order. Images in no folder have none."""
    loose = [image for image in images if image.parent == root]
    if len(loose) == len(images):
        return dict.fromkeys(images)
    if loose:
        raise Failed(f"{loose[0]} is in no class folder; move it, or give a `labels` table")
    # An empty folder still takes its index, so that a subset keeps the model's class order.
    classes = sorted(each.name for each in root.iterdir() if each.is_dir())
    index = {name: n for n, name in enumerate(name for name in classes if not name.startswith("."))}
    if len(index) == 1:
        raise Failed(f"{root} has only one class folder; give a `labels` table, or that folder")
    return {image: index[image.relative_to(root).parts[0]] for image in images}


def from_table(table: Path, root: Path, images: list[Path]) -> dict[Path, int | None]:
    """Rows are `file,label`: a path under `root` or a unique file name, and a class index."""
    by_name = defaultdict(list)
    for image in images:
        by_name[image.name].append(image)
    labels: dict[Path, int | None] = {}
    for line, name, label in _rows(table):
        where = f"{table}, line {line}"
        matches = [root / name] if (root / name).is_file() else by_name[name]
        if len(matches) != 1:
            raise Failed(f"{where}: {len(matches) or 'no'} images under {root} are named {name!r}")
        if labels.setdefault(matches[0], label) != label:
            raise Failed(f"{where}: {name!r} already has the label {labels[matches[0]]}")
    if not labels:
        raise Failed(f"{table} has no rows")
    return labels


def _rows(table: Path) -> list[tuple[int, str, int]]:
    try:
        lines = table.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise Failed(f"{table} is not UTF-8 text") from None
    rows = []
    for line, cells in enumerate(csv.reader(lines), start=1):
        match [cell.strip() for cell in cells]:
            case [name, label] if label.isdecimal():
                rows.append((line, name, int(label)))
            case [name, label] if (name.lower(), label.lower()) == ("file", "label"):
                pass
            case other if any(other):
                raise Failed(
                    f"{table}, line {line}: expected file,label with a class index from 0 as the "
                    f"label, but found {','.join(cells)!r}"
                )
    return rows
