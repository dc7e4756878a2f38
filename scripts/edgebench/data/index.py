"""The `index` stage: which samples test, which calibrate, and what their labels say."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from edgebench.data import examples
from edgebench.data.array_index import index_arrays
from edgebench.data.coco import CocoFile
from edgebench.data.finder import ImageFinder
from edgebench.data.labels import Labels, from_folders
from edgebench.data.listing import files_under, is_image, is_text, is_unreadable_image
from edgebench.data.split import split, without_tested
from edgebench.data.survey import Surveyed, notes_on, survey
from edgebench.data.table import from_table
from edgebench.data.text import count_note
from edgebench.data.yolo import YoloFolder, labels_nearby
from edgebench.errors import Failed
from edgebench.files import write_json


def index_dataset(
    listing: Path, task: str, locations: dict[str, str], example: str | None, limit: int | None
) -> None:
    given = examples.locations(example) if example else {k: Path(v) for k, v in locations.items()}
    if "arrays" in given:
        listed = index_arrays(given["arrays"], given.get("calibration"), limit)
    else:
        listed = _index_images(task, given, limit)
    write_json(listing, {"task": task, **listed})


def _index_images(task: str, given: dict[str, Path], limit: int | None) -> dict[str, Any]:
    root, pool_root = given["images"], given.get("calibration")
    images, notes = _images(root, given.get("labels"), task)
    pool_images, pool_notes = _images(pool_root, None, task) if pool_root else (None, [])
    reader = _reader(task, root, images, given.get("labels"))
    unlabelled = [image for image in images if image not in reader.images]
    why = "annotation file" if task == "detection" else "label table"
    notes += pool_notes + count_note(f"Files left out as not in the {why}", unlabelled)

    names, pool_names, split_notes = split(reader.images, pool_images, limit, root, "image")
    test, pool = survey(root, names), survey(pool_root or root, pool_names)
    pool, shared_notes = without_tested(
        {each: each.content for each in pool},
        (each.content for each in test),
        lambda each: each.file,
        "image",
    )
    labels, label_notes = reader.labels(names, test)
    if labels and labels.objects and not any(labels.objects):
        raise Failed(f"{labels.source} has no object in any of the {len(test)} test images")
    return {
        "kind": "images",
        "notes": notes + reader.notes + split_notes + shared_notes + label_notes + notes_on(test),
        "test": _entries(test),
        "calibration": _entries(pool),
        "labels": labels and asdict(labels),
    }


def _images(folder: Path, labels: Path | None, task: str) -> tuple[list[str], list[str]]:
    """The images, and notes on all else."""
    files = files_under(folder)
    images = [name for name in files if is_image(name)]
    unreadable = [name for name in files if is_unreadable_image(name)]
    formats = ", ".join(sorted({name.rpartition(".")[2].upper() for name in unreadable}))
    if not images:
        hint = f", but {formats} files, which cannot be read; convert them" if unreadable else ""
        raise Failed(f"{folder} holds no images{hint}")
    others = [
        name
        for name in files
        if not (is_image(name) or is_unreadable_image(name))
        and not (task == "detection" and is_text(name))
        and folder / name != labels
    ]
    return images, [
        *count_note(f"Files left out as {formats}, which cannot be read", unreadable),
        *count_note("Files left out as not images by name", others),
    ]


def _entries(images: list[Surveyed]) -> list[dict[str, Any]]:
    return [{"file": each.file, "content": each.content, "size": each.size} for each in images]


class _Classes:
    """A label for each image, from a table or from its folder; or none."""

    def __init__(self, root: Path, images: list[str], table: Path | None) -> None:
        self._labels: Labels | None = None
        self.images, self.notes = dict.fromkeys(images, 0), list[str]()
        if table:
            self._labels, self.images, self.notes = from_table(table, ImageFinder(root, images))
        elif found := from_folders(root, images):
            self._labels, self.images = found

    def labels(self, names: list[str], test: list[Surveyed]) -> tuple[Labels | None, list[str]]:
        if self._labels:
            self._labels.of_samples = [self.images[name] for name in names]
        return self._labels, []


class _NoObjects:
    def __init__(self, root: Path, images: list[str]) -> None:
        self.images, self.notes = dict.fromkeys(images), []
        if folder := labels_nearby(root, images):
            self.notes.append(f"{folder} seems to hold YOLO labels; give it as `labels` for AP.")

    def labels(self, names: list[str], test: list[Surveyed]) -> tuple[None, list[str]]:
        return None, []


def _reader(
    task: str, root: Path, images: list[str], labels: Path | None
) -> _Classes | CocoFile | YoloFolder | _NoObjects:
    """Each has the `images` that it covers, its `notes`, and the `labels` of any among them."""
    if task != "detection":
        return _Classes(root, images, labels)
    if labels is None:
        return _NoObjects(root, images)
    if labels.is_dir():
        return YoloFolder(labels, images)
    if labels.suffix.lower() in (".txt", ".csv", ".xml", ".yaml", ".yml"):
        raise Failed(f"{labels} is neither a COCO .json file nor a folder of YOLO text files")
    return CocoFile(labels, ImageFinder(root, images))
