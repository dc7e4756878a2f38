"""The index of a data set of images: which test, which calibrate, and what their labels say."""

from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from edgebench.api.inputs import ImageEntry, Listing
from edgebench.api.task import Dataset
from edgebench.datasets.labels import Labels
from edgebench.datasets.parts import divided
from edgebench.datasets.scan import Surveyed, float_white, notes_on, survey
from edgebench.datasets.split import Samples, split, without_tested
from edgebench.datasets.text import count_note
from edgebench.errors import Failed
from edgebench.listing import files_under, is_image, is_unreadable_image

IsLabelFile = Callable[[str], bool]


class ImageLabels:
    """The labels of some images, by their paths under one folder. This class itself has none."""

    parts: dict[str, str] | None = None  # each image's, such as train, where the labels state it

    def __init__(self, images: Collection[str], notes: Iterable[str] = ()) -> None:
        self.images, self.notes = images, list(notes)

    def is_annotated(self, image: str) -> bool:
        """Of two copies of an image, one that is counts."""
        return True

    def label_of(self, image: str) -> Hashable:
        """To tell whether copies disagree."""
        return None

    def labels(self, names: list[str], test: list[Surveyed]) -> tuple[Labels | None, list[str]]:
        """Of the chosen images, with notes."""
        return None, []


class Found(NamedTuple):
    root: Path
    test: list[str]
    train: list[str]  # of a data set that comes divided
    reader: ImageLabels
    notes: list[str]


def list_images(
    folder: Path, labels: Path | None, is_label_file: IsLabelFile | None = None
) -> tuple[list[str], list[str]]:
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
        and not (is_label_file and is_label_file(name))
        and folder / name != labels
    ]
    return images, [
        *count_note(f"Files left out as {formats}, which cannot be read", unreadable),
        *count_note("Files left out as not images by name", others),
    ]


def note_unlabelled(images: list[str], reader: ImageLabels, where: str) -> list[str]:
    labelled = set(reader.images)
    unlabelled = [image for image in images if image not in labelled]
    return count_note(f"Files left out as not in the {where}", unlabelled)


def in_folder(root: Path, reader: ImageLabels, notes: list[str]) -> Found:
    images = list(reader.images)
    if parts := divided(images, reader.parts):
        return Found(root, parts.test, parts.train, reader, notes + parts.notes)
    return Found(root, images, [], reader, notes)


def index_images(
    found: Found, dataset: Dataset, is_label_file: IsLabelFile | None = None
) -> Listing:
    reader, surveyed = found.reader, dict[Path, Surveyed]()

    def samples_of(root: Path, names: list[str]) -> Samples[str]:
        def contents(some: list[str]) -> Iterable[Hashable]:
            for name, image in zip(some, survey(root, some), strict=True):
                surveyed[root / name] = image
                yield image.content

        return Samples(root, names, contents, "image")

    pool_root, pool_images, notes = found.root, found.train, list[str]()
    if "calibration" in dataset.files:
        pool_root = dataset.files["calibration"]
        pool_images, notes = list_images(pool_root, None, is_label_file)
    samples = samples_of(found.root, found.test)
    samples.is_annotated = reader.is_annotated
    candidates = samples_of(pool_root, pool_images) if pool_images else None
    chosen = split(samples, candidates, dataset.limit)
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
    labels, (white, float_notes) = asdict(read) if read else None, float_white(test + pool)
    return {
        "kind": "images",
        "notes": [
            *(found.notes + notes + reader.notes + ([chosen.note] if chosen.note else [])),
            *samples.notes_on_copies(reader.label_of),
            *(shared_notes + label_notes + notes_on(test) + float_notes),
        ],
        "test": _entries(test),
        "calibration": _entries(pool),
        "set_aside": chosen.set_aside(labels),
        "labels": labels,
        "float_white": white,
    }


def _entries(images: list[Surveyed]) -> list[ImageEntry]:
    return [{"file": each.file, "content": each.content, "size": each.size} for each in images]
