"""What a folder of images tells about its config, for `edgebench init`. No heavy imports."""

from collections.abc import Callable, Iterable
from pathlib import Path

from edgebench.datasets.parts import divided, part_folder

NO_LABELS = "No labels were found, so quality stays unknown until you name them."


def guess_folder(
    text: str,
    folder: Path,
    parts_of: list[str],
    labels_near: Callable[[Path], Path | None],
    told: list[str],
) -> tuple[dict[str, str], Path]:
    """The entry, and the folder that is tested. `parts_of` are images that may come divided."""
    entry, labels = {"images": text}, labels_near(folder)
    if parts := divided(parts_of):
        tested, trained = (set(map(part_folder, each)) for each in (parts.test, parts.train))
        if len(tested) == len(trained) == 1:
            test, train = folder / tested.pop(), folder / trained.pop()
            own = labels_near(test)
            if own or not labels:
                entry, folder, labels = {"images": str(test), "calibration": str(train)}, test, own
                told.append(f"{test} is tested, and {train} calibrates.")
    if labels:
        told.append(f"{labels} is taken for the labels.")
        entry["labels"] = str(labels)
    return entry, folder


def lone_match(folder: Path, patterns: Iterable[str]) -> Path | None:
    """Labels lie among the images, or beside a folder of that name."""
    near = [folder, *([folder.parent] if folder.name == "images" else [])]
    matches = (list(place.glob(pattern)) for place in near for pattern in patterns)
    return next((each[0] for each in matches if len(each) == 1), None)
