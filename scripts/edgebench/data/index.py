"""The `index` stage: which images test, which calibrate, and that none does both."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from edgebench.data import examples, labels
from edgebench.data.images import read_image
from edgebench.data.listing import files_under, images_under, is_image
from edgebench.errors import Failed
from edgebench.files import write_json
from edgebench.runner.system import usable_cores

LARGEST_POOL = 1000
SET_ASIDE_SHARE = 0.2


def index_dataset(
    listing: Path, task: str, locations: dict[str, str], example: str | None, limit: int | None
) -> None:
    given = examples.locations(example) if example else {k: Path(v) for k, v in locations.items()}
    root = given["images"]
    labelled, notes = _labelled_images(root, given.get("labels"))
    test = _shuffled(list(labelled), root)
    if "calibration" in given:
        pool = _shuffled(_images(given["calibration"]), given["calibration"])[:LARGEST_POOL]
    else:
        aside = min(LARGEST_POOL, max(1, int(len(test) * SET_ASIDE_SHARE)))
        pool, test = test[:aside], test[aside:]
        if not test:
            raise Failed(f"{root} has one image, and calibration needs another")
        notes.append(f"{aside} of the {len(labelled)} images were set aside for calibration.")
    test = test[:limit]

    with ThreadPoolExecutor(usable_cores()) as threads:
        contents = dict(zip(test + pool, threads.map(_content, test + pool), strict=True))
    tested = {contents[image] for image in test}
    disjoint = [image for image in pool if contents[image] not in tested]
    if not disjoint:
        raise Failed(f"every calibration image, such as {pool[0]}, is also a test image")
    if shared := [image for image in pool if contents[image] in tested]:
        notes.append(
            f"Calibration leaves out {len(shared)} of its images, such as {shared[0].name}, "
            "because the test set has the same."
        )

    def entries(images: list[Path]) -> list[dict[str, str]]:
        return [{"file": str(image), "content": contents[image]} for image in images]

    test_labels = [labelled[image] for image in test]
    write_json(
        listing,
        {
            "test": entries(test),
            "calibration": entries(disjoint),
            "labels": None if None in test_labels else test_labels,
            "notes": notes,
        },
    )


def _labelled_images(root: Path, table: Path | None) -> tuple[dict[Path, int | None], list[str]]:
    images = _images(root)
    if table:
        labelled = labels.from_table(table, root, images)
        left, why = [image for image in images if image not in labelled], "not in the label table"
    else:
        labelled = labels.from_folders(root, images)
        left, why = [file for file in files_under(root) if not is_image(file)], "not images by name"
    note = f"Files left out as {why}: {len(left)}, such as {left[0].name}." if left else None
    return labelled, [note] if note else []


def _images(folder: Path) -> list[Path]:
    if images := images_under(folder):
        return images
    raise Failed(f"{folder} holds no images")


def _shuffled(images: list[Path], root: Path) -> list[Path]:
    """Ordered by a hash of the name, so that one more image does not move the others."""
    return sorted(images, key=lambda image: hashlib.sha256(bytes(image.relative_to(root))).digest())


def _content(file: Path) -> str:
    """Of the pixels, so that a renamed or losslessly re-saved copy is recognised."""
    image = read_image(file)
    return hashlib.sha256(repr(image.size).encode() + image.tobytes()).hexdigest()
