"""Small data sets on disk, and what the data stages make of them."""

import zlib
from pathlib import Path

from PIL import Image

from edgebench.files import read_json
from edgebench.stages.requests import IndexRequest
from edgebench.tasks.ground_truth import match_truth

NO_SETTINGS = {"of_dataset": None, "of_model": None, "background": None, "category_ids": False}


def write_images(root, names, size=(40, 20), **options):
    """Each in a colour of its own."""
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", size, zlib.crc32(name.encode()) >> 8).save(root / name, **options)
    return root


def indexed(folder, task="classification", limit=None, reading=None, **locations):
    """The index, written into `folder`."""
    given = {key: str(path) for key, path in locations.items()}
    IndexRequest(
        listing=folder / "index.json",
        task=task,
        locations=given,
        example=None,
        limit=limit,
        **reading or {},
    ).run()
    return read_json(folder / "index.json")


def all_tested(images, task="classification", **locations):
    """With a calibration image from elsewhere, so that none is set aside."""
    calibration = write_images(images.parent / "calibration", ["own.png"], (3, 3))
    return indexed(images.parent, task, images=images, calibration=calibration, **locations)


def truth_of(listed, model_classes, **settings):
    return match_truth(listed, NO_SETTINGS | settings, model_classes)


def names_of(entries):
    return [Path(entry["file"]).name for entry in entries]


def labels_by_name(listed, model_classes, **settings):
    labels = truth_of(listed, model_classes, **settings).labels
    return dict(zip(names_of(listed["test"]), labels, strict=True))


def objects_by_name(listed, model_classes, **settings):
    """For each test image, its objects as (x1, y1, x2, y2, class, crowd)."""
    objects = truth_of(listed, model_classes, **settings).objects
    assert objects["image"].tolist() == sorted(objects["image"])
    return {
        name: [
            (*each["box"].round(6), each["label"], each["crowd"])
            for each in objects[objects["image"] == number]
        ]
        for number, name in enumerate(names_of(listed["test"]))
    }
