"""A few inputs as the network receives them, so that wrong preprocessing or labels show."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from edgebench.analysis.quantities import counted
from edgebench.api.task import Box
from edgebench.report.charts import tensor
from edgebench.report.charts.picture import FOUND_COLOUR, TRUTH_COLOUR, Picture
from edgebench.report.document import Tone
from edgebench.report.figures import blank, encode, house_style, shorten, subplots
from edgebench.report.typesetting import typeset, workspace

TILE, PLOT_HEIGHT = 180, 109
MOST_TENSORS = 4
TEXT_SIZE, TAG_SIZE = 8.3, 6
# The mark says it too, for those who cannot tell the colours apart.
JUDGEMENTS: dict[bool | None, tuple[str, Tone | None]] = {
    True: ("✓", "good"),
    False: ("✗", "bad"),
    None: ("Answer:", None),
}


@dataclass(frozen=True)
class Sample:
    name: str
    tensors: dict[str, np.ndarray]
    """One sample of each input."""
    is_image: bool = False
    """Whether the first tensor is an image: uint8, of shape [height, width, 1 or 3]."""
    label: str | None = None
    answer: str | None = None
    is_right: bool | None = None
    truth: list[Box] | None = None
    found: list[Box] | None = None


def save_preview(
    file: Path, title: str, facts: list[tuple[str, str]], samples: list[Sample]
) -> None:
    """The file's suffix gives its format."""
    key, tiles = [], []
    if any(sample.truth is not None for sample in samples):
        key.append((TRUTH_COLOUR, "Labelled objects"))
    if any(sample.found is not None for sample in samples):
        key.append((FOUND_COLOUR, "Found by the reference"))
    with house_style(), workspace() as folder:
        for number, sample in enumerate(samples):
            figures = {f"{number}-{n}": each for n, each in enumerate(_figures(sample))}
            for name, figure in figures.items():
                (folder / f"{name}.svg").write_bytes(encode(figure, "svg", title_height=0))
            name = shorten(sample.name, TILE, TEXT_SIZE)
            lines = [
                (shorten(text, TILE, TEXT_SIZE, bold=bool(tone)), tone)
                for text, tone in _lines(sample)
            ]
            tiles.append({"name": name, "figures": list(figures), "lines": lines})
        content = {"title": title, "facts": facts, "key": key, "tile": TILE, "samples": tiles}
        file.write_bytes(typeset("preview", content, folder, file.suffix[1:]))


def _figures(sample: Sample) -> Iterator[Figure]:
    for number, (name, values) in enumerate(list(sample.tensors.items())[:MOST_TENSORS]):
        if sample.is_image and number == 0:
            figure = blank(TILE, min(TILE, TILE * values.shape[0] / values.shape[1]))
            picture = Picture(values, sample.truth or [], sample.found or [])
            picture.draw(subplots(figure).item(), TAG_SIZE)
        else:
            tensor.draw(name, values, figure := blank(TILE, PLOT_HEIGHT))
        yield figure


def _lines(sample: Sample) -> Iterator[tuple[str, Tone | None]]:
    if len(sample.tensors) > MOST_TENSORS:
        yield f"and {counted(len(sample.tensors) - MOST_TENSORS, 'more input')}", None
    if sample.label is not None:
        yield f"Label: {sample.label}", None
    if sample.answer is not None:
        mark, tone = JUDGEMENTS[sample.is_right]
        yield f"{mark} {sample.answer}", tone
    boxes = {"labelled": sample.truth, "found": sample.found}
    if counts := [f"{len(found)} {kind}" for kind, found in boxes.items() if found is not None]:
        yield ", ".join(counts), None
