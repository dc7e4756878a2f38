"""What a model's file and a folder of images tell about a config. Each guess adds to `told`."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from edgebench import WORKFLOW, paths
from edgebench.api.source import Source
from edgebench.datasets import ultralytics
from edgebench.datasets.parts import divided, part_folder
from edgebench.engine import environments
from edgebench.engine.records import Record
from edgebench.errors import ConfigError, Failed
from edgebench.files import read_json
from edgebench.listing import files_under, is_image
from edgebench.sources.registry import identify
from edgebench.study.config import existing_path, name_of

Entry = dict[str, Any]

find_path = partial(existing_path, folders=[Path()])


def guess_model(text: str) -> tuple[str, Entry, list[str]]:
    """Its name, its entry, and what to tell. A model that cannot be read is refused."""
    name, entry = name_of(text), {"source": text}
    if text.lower().endswith(".cfg"):
        weights = Path(text).with_suffix(".weights")
        entry["weights"] = str(weights) if weights.is_file() else "random"
    source = identify(entry, find_path, "MODEL")
    try:
        if source.formats[0] == "onnx":
            read = _read(Path(str(source.files["file"])))
        else:
            read = _read_exported(name, entry, source)
    except Failed as error:
        if source.formats[0] == "onnx":
            raise ConfigError(f"{str(error).rstrip('.')}.") from None
        # It may only lack a setting, such as `shapes`.
        return name, entry, [f"The model could not be read yet: {error}"]
    if stated := read.get("preprocess"):
        entry |= {"decode": source.decode} if source.decode else {}
        values = "; ".join(f"{key} {value}" for key, value in stated.items())
        return name, entry, [*read["tensors"], f"The source states its preprocessing: {values}."]
    return name, entry | read["entry"], read["tensors"] + read["guesses"]


def _read_exported(name: str, entry: Entry, source: Source) -> Entry:
    print(f"Exporting {source.origin} to read it; the first time installs its toolchain.")
    with tempfile.TemporaryDirectory() as scratch:
        config, target = Path(scratch, "config.json"), paths.EXPORTED.format(model=name)
        config.write_text(json.dumps({"models": {name: entry}}))
        command = [sys.executable, "-m", "snakemake", target, "--snakefile", WORKFLOW / "Snakefile"]
        command += ["--directory", scratch, "--configfile", config]
        variables = environments.child_variables() | {"PWD": str(Path.cwd())}
        run = subprocess.run(list(map(str, command)), env=variables, capture_output=True, text=True)
        record = Record.find(Path(scratch, paths.record("export").format(model=name)))
        if record is None:
            raise Failed(run.stderr.strip().rpartition("\n")[2])
        if record.reason:
            raise Failed(record.reason.rpartition(" (")[0])  # its log is gone with the folder
        about = read_json(Path(scratch, paths.SOURCE.format(model=name), "source.json"))
        return _read(Path(scratch, target)) | {"preprocess": about["preprocess"]}


def _read(graph: Path) -> Entry:
    command = [environments.python("onnx"), "-m", "edgebench.study.cli.onnx_facts", str(graph)]
    variables = environments.child_variables()
    run = subprocess.run(command, env=variables, capture_output=True, text=True)
    if run.returncode:
        raise Failed(run.stderr.strip().rpartition("\n")[2])
    return json.loads(run.stdout)


# What a folder of images tells about its config. Each guess adds a sentence to `told`.
def guess_dataset(text: str, model: Entry, told: list[str]) -> Entry:
    detects = "decode" in model
    if text.lower().endswith((".yaml", ".yml")):
        if not detects:
            raise ConfigError(f"IMAGES: {text} is for a detector, which MODEL does not seem to be.")
        return _of_data_yaml(find_path(text, where="IMAGES"), told)
    folder = find_path(text, where="IMAGES", is_folder=True)
    images = [name for name in files_under(folder) if is_image(name)]
    if detects and (described := _describing(folder, images)):
        return _of_data_yaml(described, told)
    if not detects and any(_has_yolo_labels(folder / name) for name in images):
        told.append(
            "The images have YOLO labels, but the model's outputs fit no decoder; a detector "
            "needs `decode`, and its data set `task: detection` and `labels`."
        )
    entry = {"images": text}
    labels = _labels_near(folder, detects)
    parts = divided(images)
    if parts and (detects or not labels):  # a table of all parts needs the folder of all
        tested, trained = (
            {part_folder(name) for name in each} for each in (parts.test, parts.train)
        )
        if len(tested) == len(trained) == 1:
            test, train = folder / tested.pop(), folder / trained.pop()
            own = _labels_near(test, detects)
            if own or not labels:
                entry, folder, labels = {"images": str(test), "calibration": str(train)}, test, own
                told.append(f"{test} is tested, and {train} calibrates.")
    if labels:
        told.append(f"{labels} is taken for the labels.")
    elif detects or not any(map(Path.is_dir, folder.iterdir())):
        told.append("No labels were found, so quality stays unknown until you name them.")
    task = {"task": "detection"} if detects else {}
    return task | entry | ({"labels": str(labels)} if labels else {})


def _describing(folder: Path, images: list[str]) -> Path | None:
    """A data.yaml whose `val` is in this folder, if the folder holds its `train` too."""
    held = {os.path.abspath(folder / name) for name in images}  # noqa: PTH100 (keeps links)
    for described in ultralytics.nearby(folder):
        with suppress(Failed):
            parts = (map(os.path.abspath, described.images(part)) for part in ("val", "train"))
            if not any(map(held.isdisjoint, parts)):
                return described.file
    return None


def _of_data_yaml(file: Path, told: list[str]) -> Entry:
    try:
        ultralytics.DataYaml.read(file).watched()
    except Failed as error:
        raise ConfigError(f"IMAGES: {error}.") from None
    told.append(f"The `val` of {file} is tested, and its `train` calibrates.")
    return {"yolo": str(file)}


def _labels_near(folder: Path, detects: bool) -> Path | None:
    """Labels lie among the images, or beside or opposite a folder of that name."""
    near = [folder, *([folder.parent] if folder.name == "images" else [])]
    patterns = ("instances*.json", "*annotations*.json", "labels")
    if not detects:
        patterns = ("labels.csv", "*.csv", "*.tsv")
    matches = [sorted(place.glob(pattern)) for place in near for pattern in patterns]
    if detects:
        coco = f"annotations/instances_{folder.name}.json"
        opposite = [
            ultralytics.labels_folder(folder),
            folder.parent / coco,
            folder.parent.parent / coco,
        ]
        matches += [[each] for each in opposite if each != folder and each.exists()]
    if found := next((each[0] for each in matches if len(each) == 1), None):
        return found
    beside = (each.with_suffix(".txt") for each in folder.iterdir() if is_image(each.name))
    return folder if detects and any(map(Path.exists, beside)) else None


def _has_yolo_labels(image: Path) -> bool:
    return (ultralytics.labels_folder(image.parent) / f"{image.stem}.txt").exists()
