"""Reads every image once, so that a bad one is found before any model needs it."""

import hashlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from edgebench.agent.pipeline.images import BRIGHTEST_FRACTION, check_header, decode, white_of
from edgebench.datasets.text import count_note
from edgebench.errors import Failed
from edgebench.threads import job_threads

CHUNK = 500  # an executor holds a future for all that it is given
TWELVE_BITS = 4095 >> 8

Result = TypeVar("Result")


class Surveyed(NamedTuple):
    file: str
    content: str  # of the pixels, so that a renamed or losslessly re-saved copy is recognised
    size: tuple[int, int]  # upright
    orientation: int
    transparent: bool
    brightest_if_deep: int | None
    brightest_if_float: float | None


def survey(root: Path, images: list[str]) -> list[Surveyed]:
    for _ in _each(check_header, root, images):  # quick, where decoding may take minutes
        pass
    surveyed = []
    for number, each in enumerate(_each(_survey, root, images)):
        if number % CHUNK == 0:
            print(f"{number} of {len(images)} images")
        surveyed.append(each)
    return surveyed


def float_white(surveyed: list[Surveyed]) -> tuple[int | None, list[str]]:
    """The value of white in the float images, if there are any, and notes."""
    floats = {
        each.file: each.brightest_if_float
        for each in surveyed
        if each.brightest_if_float is not None
    }
    white = white_of(floats.values()) if floats else None
    dark = [file for file, most in floats.items() if white != 1 and most <= BRIGHTEST_FRACTION]
    return white, count_note("Float images read as nearly black, as others run to 255", dark)


def notes_on(surveyed: list[Surveyed]) -> list[str]:
    notes = count_note(
        "Images whose transparency was dropped, which shows the colours under it",
        [each.file for each in surveyed if each.transparent],
    )
    deep = [each for each in surveyed if each.brightest_if_deep is not None]
    if all((each.brightest_if_deep or 0) <= TWELVE_BITS for each in deep):
        notes += count_note(
            "16-bit images that are read as nearly black, as none uses more than 12 bits",
            [each.file for each in deep],
        )
    return notes


def _each(work: Callable[[Path], Result], root: Path, images: list[str]) -> Iterator[Result]:
    """Goes on past a bad file, to tell how many there are."""
    faults = []
    with ThreadPoolExecutor(job_threads()) as threads:
        for start in range(0, len(images), CHUNK):
            chunk = images[start : start + CHUNK]
            for job in [threads.submit(work, root / name) for name in chunk]:
                try:
                    yield job.result()
                except Failed as fault:
                    print(fault)
                    faults.append(str(fault))
    if faults:
        others = f"; the log names {len(faults) - 1:,} more" if faults[1:] else ""
        raise Failed(faults[0] + others)


def _survey(file: Path) -> Surveyed:
    image, orientation, deep, transparent, floats = decode(file)
    content = hashlib.sha256(repr(image.size).encode())
    content.update((image if floats is None else floats).tobytes())
    return Surveyed(
        str(file),
        content.hexdigest()[:32],
        image.size,
        orientation,
        transparent,
        int(np.asarray(image).max()) if deep else None,
        None if floats is None else float(floats.max()),
    )
