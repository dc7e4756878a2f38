"""What a model's answers are held against. `evaluate.prepared` reads it back."""

from pathlib import Path
from typing import Any

import numpy as np

from edgebench.agent.pipeline.geometry import Geometry, place
from edgebench.agent.pipeline.images import read_image
from edgebench.datasets.classes import read_classes
from edgebench.datasets.settings import ClassSettings
from edgebench.errors import Failed
from edgebench.tasks.classification.scores import find_scores
from edgebench.tasks.detection.device.decoder import Detector
from edgebench.tasks.detection.device.decoders import decoder_of
from edgebench.tasks.ground_truth import match_truth
from edgebench.tasks.prepared import IMAGE
from edgebench.tasks.settings import DetectorLayout

PICTURES = 4
PICTURE_SIDE = 480

Json = dict[str, Any]


def classifier_targets(
    model: Json, scores: str | None, listed: Json | None, settings: ClassSettings, folder: Path
) -> Json:
    is_stated = scores is not None
    scores, classes, truth, notes = find_scores(model, scores, listed, settings)
    output = model["outputs"][scores] if scores else None
    data: Json = {"scores": scores, "classes": classes, "notes": notes}
    is_logit = output and np.prod(output["shape"]) == model["batch"] and not output["sigmoid"]
    # A row of numbers can as well be coordinates, or an embedding.
    is_named = truth and (truth.class_names or truth.labels)
    data["surely_classes"] = bool(is_stated or is_named or (output and output["sigmoid"]))
    if truth:
        data |= {"class_names": truth.class_names, "background": truth.background}
        notes += truth.notes
    else:
        data["class_names"] = None if is_logit else _names_of_model(settings, classes)
    if truth is None or truth.labels is None:
        # Nothing says that a lone number is a class and not a measurement.
        return data | {"scores": None, "classes": None} if is_logit else data
    if output is None:
        raise Failed(
            "the data set has labels, but no output of the model is a row of class scores; "
            "a detector needs `decode` and a data set with `task: detection`"
        )
    if is_logit:
        notes.append(f"The output {scores!r} has no sigmoid, so the second class is above 0.")
    np.save(folder / "labels.npy", truth.labels)
    return data


def detector_targets(
    model: Json,
    layout: DetectorLayout,
    geometry: Geometry,
    entries: list[Json | None],  # None is a random input
    white: int | None,
    listed: Json | None,
    settings: ClassSettings,
    folder: Path,
) -> Json:
    input_size = geometry.height, geometry.width
    classes = decoder_of(Detector(model["outputs"], model["batch"], *input_size, layout)).classes
    sizes = (entry["size"] if entry else input_size[::-1] for entry in entries)
    np.save(
        folder / "images.npy", np.array([(s, place(s[0], s[1], geometry)) for s in sizes], IMAGE)
    )
    shown = [Path(entry["file"]) for entry in entries[:PICTURES] if entry]
    _write_pictures(shown, white, folder)
    data: Json = {"layout": layout, "input_size": input_size, "classes": classes, "notes": []}
    if listed is None:
        return data | {"class_names": _names_of_model(settings, classes)}
    try:
        truth = match_truth(listed, settings, classes)
    except Failed as fault:
        if layout["decode"] not in ("yolov5", "yolov8") or not 0 < _named(listed, settings) < (
            classes or 0
        ):
            raise
        raise Failed(
            f"{fault}; if the rest are keypoints, mask coefficients or an angle, cut them off in "
            "`decode: file.py:function`"
        ) from None
    if truth.objects is not None:
        if truth.objects["crowd"].all():
            raise Failed("the test images have no labelled object, so there is no AP")
        np.save(folder / "objects.npy", truth.objects)
    classes = classes or (len(truth.class_names) if truth.class_names else None)
    return data | {"classes": classes, "class_names": truth.class_names, "notes": truth.notes}


def _named(listed: Json, settings: ClassSettings) -> int:
    """How many classes the config or the labels name."""
    labels = listed["labels"] or {}
    given = settings["of_model"] or settings["of_dataset"] or labels.get("classes_file")
    return len(read_classes(given, "model") or labels.get("ids") or [])


def _names_of_model(settings: ClassSettings, classes: int | None) -> list[str] | None:
    names = read_classes(settings["of_model"], "model")
    return names.shown() if names and len(names) == classes else None


def _write_pictures(files: list[Path], white: int | None, folder: Path) -> None:
    (folder / "pictures").mkdir()
    for number, file in enumerate(files):
        picture = read_image(file, white)
        picture.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
        picture.save(folder / f"pictures/{number}.jpg", quality=90)
