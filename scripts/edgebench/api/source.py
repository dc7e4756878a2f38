"""What a model format provides. No heavy imports: the Snakefile loads this.

The function is called with `exported` (the ONNX file to write), `source` (a folder), and the
source's files and settings as keywords. It returns an `About`, and leaves in the folder whatever
its runtime, or a backend that starts from another format than ONNX, will need.

The runtime runs the model in its own framework, so that the export can be checked. Like a
backend's runtime.py it has `Session(folder, threads)` with `run(inputs)`, and `versions()`, whose
first entry names the framework. Its tensors have the names and layouts of the exported graph.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

from edgebench.files import read_json


class Preprocess(TypedDict, total=False):
    """As the config's `preprocess`."""

    size: Any  # a side, or a height and a width
    layout: str
    resize: str
    crop: float
    pad: int
    anchor: str
    interpolation: str
    channels: str
    scale: float
    mean: float | list[float]
    std: float | list[float]


class Head(TypedDict, total=False):
    """A Darknet detector's yolo layer, as in the config's `heads`."""

    anchors: list[list[float]]
    scale_x_y: float
    new_coords: bool


class About(TypedDict, total=False):
    """What a source knows of its model."""

    origin: str  # where that is more exact than the config's `source`
    preprocess: Preprocess  # defaults for the config's
    heads: dict[str, Head]  # by output
    random_weights: bool
    notes: list[str]  # sentences for the report


class SourceInfo(About):
    """source.json, in which only `heads` may be absent."""

    sha256: str


def read_source(folder: Path) -> SourceInfo:
    return read_json(folder / "source.json")


@dataclass(frozen=True)
class Download:
    url: str
    sha256: str


@dataclass(frozen=True)
class Source:
    origin: str  # as the user wrote it
    function: str
    environment: str
    formats: tuple[str, ...]  # what a backend can start from, the source's own first
    runtime: str | None = None  # ONNX needs none
    files: dict[str, Path | Download] = field(default_factory=dict)  # each arrives as a Path
    settings: dict[str, Any] = field(default_factory=dict)
    checksums: dict[str, str] = field(default_factory=dict)  # of those files that are local
    companions: tuple[Path, ...] = ()  # other files whose change calls for a new export
    needs_shape: bool = False  # the function also takes `shape`
    decode: str | None = None  # the decoder, where the format implies one
    stated: About = field(default_factory=About)  # what only the user can know

    @property
    def runs_users_code(self) -> bool:
        return any(isinstance(each, Path) and each.suffix == ".py" for each in self.files.values())

    @property
    def watched(self) -> list[Path]:
        return [*(each for each in self.files.values() if isinstance(each, Path)), *self.companions]
