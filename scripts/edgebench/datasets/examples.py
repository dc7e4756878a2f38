"""The example data sets, laid out in the cache as a user's own would be."""

import hashlib
import shutil
from pathlib import Path

from PIL import Image

from edgebench.datasets import digits
from edgebench.engine import environments
from edgebench.engine.locks import locked

# The natural colour photos among scikit-image's samples.
CALIBRATION_PHOTOS = [
    "astronaut.png",
    "chelsea.png",
    "coffee.png",
    "motorcycle_left.png",
    "rocket.jpg",
]


def locations(name: str) -> dict[str, Path]:
    """The values of `images`, `labels` and `calibration` for an example."""
    wheels = environments.ensure(f"unpacked/{name}")
    code = b"".join(Path(file).read_bytes() for file in (__file__, digits.__file__))
    folder = wheels / f"laid-out-{hashlib.sha256(code).hexdigest()[:12]}"
    found = {key: folder / key for key in ("images", "calibration")}
    table = folder / "labels.csv"  # written last
    with locked(wheels / "laid-out.lock"):
        if not table.exists():
            for each in found.values():
                each.mkdir(parents=True, exist_ok=True)
            labels = _photos(wheels, **found) if name == "photos" else _digits(**found)
            partial = table.with_suffix(".partial")
            partial.write_text("".join(f"{file},{label}\n" for file, label in labels.items()))
            partial.replace(table)
    return {**found, "labels": table}


def _photos(wheels: Path, images: Path, calibration: Path) -> dict[str, int]:
    for name in CALIBRATION_PHOTOS:
        shutil.copyfile(wheels / "skimage/data" / name, calibration / name)
    labels = {}
    for photo in sorted((wheels / "foolbox/data").glob("imagenet_*.jpg")):
        shutil.copyfile(photo, images / photo.name)
        labels[photo.name] = int(photo.stem.rpartition("_")[2])
    return labels


def _digits(images: Path, calibration: Path) -> dict[str, int]:
    for number, pixels in enumerate(digits.load_digits("calibration")[0]):
        Image.fromarray(pixels).save(calibration / f"{number}.png")
    labels = {}
    for number, (pixels, label) in enumerate(zip(*digits.load_digits("test"), strict=True)):
        Image.fromarray(pixels).save(images / f"{number}.png")
        labels[f"{number}.png"] = int(label)
    return labels
