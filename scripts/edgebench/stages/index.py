"""The `index` stage: which samples test, which calibrate, and what their labels say."""

import os
from collections.abc import Hashable, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from edgebench.datasets import examples
from edgebench.datasets.array_index import index_arrays
from edgebench.datasets.finder import ImageFinder
from edgebench.datasets.label_table import Columns, from_table
from edgebench.datasets.labels import Labels, from_folders
from edgebench.datasets.parts import divided, part_folder
from edgebench.datasets.scan import Surveyed, float_white, notes_on, survey
from edgebench.datasets.split import Samples, split, without_tested
from edgebench.datasets.text import count_note
from edgebench.datasets.ultralytics import DataYaml
from edgebench.errors import Failed
from edgebench.files import write_json
from edgebench.listing import files_under, is_image, is_text, is_unreadable_image
from edgebench.stages.requests import IndexRequest
from edgebench.tasks.detection.coco_labels import CocoFile
from edgebench.tasks.detection.yolo_labels import Reading, YoloLabels, labels_nearby


def run(request: IndexRequest) -> None:
    example, limit, task = request.example, request.limit, request.task
    given = (
        examples.locations(example)
        if example
        else {k: Path(v) for k, v in request.locations.items()}
    )
    if "arrays" in given:
        listed = index_arrays(given["arrays"], given.get("calibration"), limit)
    else:
        if "yolo" in given:
            found = _of_data_yaml(DataYaml.read(given["yolo"]), request.format)
        else:
            found = _of_folder(
                task, given, request.columns or {}, Reading(request.format, request.keypoint_values)
            )
        listed = _index_images(found, given.get("calibration"), task, limit)
    write_json(request.listing, {"task": task, **listed})


class _Found(NamedTuple):
    root: Path
    test: list[str]
    train: list[str]  # of a data set that comes divided
    reader: "Reader"
    notes: list[str]


def _of_folder(task: str, given: dict[str, Path], columns: Columns, reading: Reading) -> _Found:
    root, labels = given["images"], given.get("labels")
    images, notes = _images(root, labels, task)
    reader = _reader(task, root, images, labels, columns, reading)
    if labels:
        unlabelled = [image for image in images if image not in reader.images]
        why = "annotation file" if task == "detection" else "label table"
        notes += count_note(f"Files left out as not in the {why}", unlabelled)
        images = list(reader.images)
    parts = divided(images, reader.parts if isinstance(reader, _Classes) else None)
    if parts is None:
        return _Found(root, images, [], reader, notes)
    return _Found(root, parts.test, parts.train, reader, notes + parts.notes)


def _of_data_yaml(described: DataYaml, format: str | None) -> _Found:
    root = described.file.parent
    test, train = (
        list(dict.fromkeys(os.path.relpath(image, root) for image in described.images(part)))
        for part in ("val", "train")
    )
    if not test:
        raise Failed(f"{described.file}: `val` has no images")
    reading = Reading(format or ("pose" if described.keypoint_values else "polygons"))
    classes = described.file if "names" in described.content else None
    reader = YoloLabels.mirroring(root, test, classes, reading)
    tested = set(test)  # small sets often name one folder as both
    return _Found(root, test, [image for image in train if image not in tested], reader, [])


def _index_images(
    found: _Found, pool_root: Path | None, task: str, limit: int | None
) -> dict[str, Any]:
    reader, surveyed = found.reader, dict[Path, Surveyed]()

    def samples_of(root: Path, names: list[str]) -> Samples[str]:
        def contents(some: list[str]) -> Iterable[Hashable]:
            for name, image in zip(some, survey(root, some), strict=True):
                surveyed[root / name] = image
                yield image.content

        return Samples(root, names, contents, "image")

    pool_images, notes = _images(pool_root, None, task) if pool_root else (found.train, [])
    pool_root = pool_root or found.root
    samples = samples_of(found.root, found.test)
    if isinstance(reader, CocoFile | YoloLabels):
        samples.is_annotated = reader.has_objects
    chosen = split(samples, samples_of(pool_root, pool_images) if pool_images else None, limit)
    test, spare = (
        [surveyed[found.root / name] for name in each] for each in (chosen.test, chosen.spare)
    )
    pool, shared_notes = without_tested(
        {each: each.content for each in (surveyed[pool_root / name] for name in chosen.pool)},
        (each.content for each in test),
        lambda each: each.file,
        "image",
    )
    read, label_notes = reader.labels(chosen.test + chosen.spare, test + spare)
    if read and read.objects and not any(read.objects[: len(test)]):
        raise Failed(f"{read.source} has no object in any of the {len(test)} test images")
    labels, (white, float_notes) = asdict(read) if read else None, float_white(test + pool)
    classes = reader.images if isinstance(reader, _Classes) else {}
    return {
        "kind": "images",
        "notes": [
            *(found.notes + notes + reader.notes + ([chosen.note] if chosen.note else [])),
            *samples.notes_on_copies(classes.get),
            *(shared_notes + label_notes + notes_on(test) + float_notes),
        ],
        "test": _entries(test),
        "calibration": _entries(pool),
        "set_aside": chosen.set_aside(labels),
        "labels": labels,
        "float_white": white,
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

    def __init__(self, root: Path, images: list[str], table: Path | None, columns: Columns) -> None:
        self._labels: Labels | None = None
        self.images, self.notes = dict.fromkeys(images, 0), list[str]()
        self.parts: dict[str, str] = {}
        if table:
            read = from_table(table, ImageFinder(root, images), columns)
            self._labels, self.images, self.parts, self.notes = read
            return
        parts = divided(images)
        tested = parts.test if parts else images
        # The class folders are in the part's folder, or else each has parts of its own.
        within = {part_folder(image) for image in tested} if parts else set()
        if found := from_folders(root, tested, f"{within.pop()}/" if len(within) == 1 else ""):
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


Reader = _Classes | CocoFile | YoloLabels | _NoObjects


def _reader(
    task: str,
    root: Path,
    images: list[str],
    labels: Path | None,
    columns: Columns,
    reading: Reading,
) -> Reader:
    """Each has the `images` that it covers, its `notes`, and the `labels` of any among them."""
    if task != "detection":
        return _Classes(root, images, labels, columns)
    if labels is None:
        return _NoObjects(root, images)
    if labels.is_dir():
        return YoloLabels.in_folder(labels, images, reading)
    if labels.suffix.lower() in (".yaml", ".yml"):
        raise Failed(f"give {labels} as `yolo`, in place of `images` and `labels`")
    if labels.suffix.lower() in (".txt", ".csv", ".xml"):
        raise Failed(f"{labels} is neither a COCO .json file nor a folder of YOLO text files")
    return CocoFile(labels, ImageFinder(root, images))
