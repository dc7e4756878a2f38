"""Which exporter gets each built-in source. No heavy imports: the Snakefile loads this."""

import mmap
import os
import re
from pathlib import Path
from typing import Any

from edgebench.api.plugins import Ref
from edgebench.api.source import Entry, Format, Source
from edgebench.errors import ConfigError

# In protobuf: the key "location", then the length of its value.
LOCATION_ENTRY = rb"\x0a\x08location\x12([\x01-\x7f])(?=(.{1,127}))"
LIBRARY = r"(timm|torchvision):([\w.-]+)"

# PyTorch and Keras both take these.
SHARED_NAMES = ("file.py:function", "hf://timm/NAME")
FUNCTION = r"(.+\.py):(\w+)"
HUB = r"hf://(timm/[\w.-]+)(?:@([0-9a-f]{40}))?"
# Keras can load these, which spares the default study PyTorch's several gigabytes.
KERAS_READS = r"timm/resnet(18|26|34|50|101|152)\.\w+"
IMPORTS_PYTORCH = r"^\s*(?:from|import) (?:torch|torchvision|timm)\b"

# Each swept operator's parameters with their defaults. The schema says which must be given.
OPERATORS: dict[str, dict[str, Any]] = {
    "gemm": {"m": None, "k": None, "n": None, "as": "matmul"},
    "conv": {
        **dict.fromkeys(["channels", "out_channels", "size"]),
        "kernel": 3,
        "stride": 1,
        "groups": 1,
        "batch": 1,
    },
}


class Onnx(Format):
    suffixes = (".onnx",)

    def identify(self, entry: Entry) -> Source | None:
        if entry.suffix not in self.suffixes:
            return None
        files, exporter = entry.source_file(), _ref("onnx_file:export")
        weights = _external_data(files["file"]) if isinstance(files["file"], Path) else ()
        return Source(entry.text, exporter, "onnx", ("onnx",), files=files, companions=weights)


class TensorFlow(Format):
    suffixes = (".keras", ".h5", ".hdf5", ".tflite")
    names = ("a SavedModel's folder", *SHARED_NAMES)

    def identify(self, entry: Entry) -> Source | None:
        if fields := _function(entry, "keras"):
            return self._source(entry, "keras_model:export_function", **fields)
        if settings := _hub(entry, "keras"):
            return self._source(entry, "keras_model:export_hub", settings=settings)
        if entry.suffix == ".tflite":
            files = entry.source_file()
            return self._source(entry, "tflite:export", "tflite", "tflite_runtime", files=files)
        return self._keras_file(entry) if entry.suffix in self.suffixes else self._folder(entry)

    def _keras_file(self, entry: Entry) -> Source:
        files, name = entry.source_file(), None
        if custom_objects := entry.take("custom_objects"):
            files["custom_objects"], name = entry.function("custom_objects", custom_objects)
        return self._source(entry, "keras_file:export", files=files, settings={"name": name})

    def _folder(self, entry: Entry) -> Source | None:
        try:
            folder = entry.find_path(entry.text, where=entry.where, is_folder=True)
        except ConfigError:
            return None
        if not (folder / "saved_model.pb").is_file():
            raise ConfigError(f"{entry.where}.source: the folder {folder} has no saved_model.pb.")
        content = (folder / "saved_model.pb", *sorted(folder.glob("variables/*")))
        return self._source(
            entry, "saved_model:export", "savedmodel", files={"folder": folder}, companions=content
        )

    def _source(
        self, entry: Entry, name: str, own: str = "keras", runs_in: str = "runtime", **fields: Any
    ) -> Source:
        exporter, runtime = _ref(f"tensorflow.{name}"), _ref(f"tensorflow.{runs_in}")
        formats = (own, "onnx")
        return Source(entry.text, exporter, "keras", formats, runtime, needs_shape=True, **fields)


class PyTorch(Format):
    suffixes = (".pt2", ".pt", ".pth", ".torchscript")
    names = (*SHARED_NAMES, "timm:NAME", "torchvision:NAME")

    def identify(self, entry: Entry) -> Source | None:
        if fields := _function(entry, "pytorch"):
            return self._source(entry, "export:export_function", **fields)
        if settings := _hub(entry, "pytorch"):
            return self._source(entry, "libraries:export_hub", settings=settings)
        if entry.is_named(LIBRARY):
            library, _, name = entry.text.partition(":")
            files, settings = entry.weights()
            settings |= {"library": library, "name": name}
            return self._source(entry, "libraries:export", files=files, settings=settings)
        if entry.suffix in self.suffixes:
            return self._source(entry, "export:export_file", files=entry.source_file())
        return None

    def _source(self, entry: Entry, name: str, **fields: Any) -> Source:
        exporter, runtime = _ref(f"pytorch.{name}"), _ref("pytorch.runtime")
        formats = ("pytorch", "onnx")
        return Source(entry.text, exporter, "pytorch", formats, runtime, needs_shape=True, **fields)


class Darknet(Format):
    suffixes = (".cfg",)

    def identify(self, entry: Entry) -> Source | None:
        if entry.suffix not in self.suffixes:
            return None
        if "weights" not in entry.unread:
            raise ConfigError(f"{entry.where}: a Darknet cfg needs `weights`: a file, or `random`.")
        weights, settings = entry.weights()
        return Source(
            entry.text,
            _ref("darknet.export:export"),
            "darknet",
            ("darknet", "onnx"),
            _ref("darknet.runtime"),
            files=weights | entry.source_file(),
            settings=settings,
            needs_shape=True,
            decode="darknet",
        )


ONNX, TENSORFLOW, PYTORCH, DARKNET = Onnx(), TensorFlow(), PyTorch(), Darknet()


def operator_source(op: str, given: dict[str, Any]) -> Source:
    """Its origin spells out the defaults, so that writing one down makes no other network."""
    values = {key: value for key, value in (OPERATORS[op] | given).items() if value is not None}
    origin, settings = f"{op}/{operator_name(values)}", {"op": op, "values": values}
    return Source(origin, _ref("single_operator:export"), "onnx", ("onnx",), settings=settings)


def operator_name(values: dict[str, Any]) -> str:
    """Without commas, at which Snakemake splits the wildcards of a cluster's job."""
    return "-".join(f"{key}={value}" for key, value in values.items())


def _ref(name: str) -> Ref[Any]:
    return Ref(f"{__package__}.{name}")


def _external_data(file: Path) -> tuple[Path, ...]:
    """The files of weights that an ONNX file names, found without parsing it or importing onnx."""
    if not file.stat().st_size:
        return ()
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, prot=mmap.PROT_READ) as content:
        found = re.findall(LOCATION_ENTRY, content, re.DOTALL)
    names = {text[: length[0]] for length, text in found}
    return tuple(sorted(filter(Path.is_file, (file.parent / os.fsdecode(name) for name in names))))


def _function(entry: Entry, framework: str) -> dict[str, Any] | None:
    """The fields of its `Source`, if the entry is a function that this framework gets."""
    if not entry.is_named(FUNCTION):
        return None
    file, name = entry.function("source", entry.text)
    imports_pytorch = re.search(IMPORTS_PYTORCH, file.read_text(errors="replace"), re.M)
    if framework != (entry.take("framework") or ("pytorch" if imports_pytorch else "keras")):
        return None
    if (weights := entry.take("weights")) not in (None, "random"):
        raise ConfigError(
            f"{entry.where}.weights: a function loads its own weights; "
            "`random` says that it does not."
        )
    stated = {"random_weights": True} if weights else {}
    return {"files": {"file": file}, "settings": {"name": name}, "stated": stated}


def _hub(entry: Entry, framework: str) -> dict[str, Any] | None:
    """The exporter's settings, if the entry is on the model hub and this framework gets it."""
    if not entry.is_named(HUB):
        return None
    repository, _, revision = entry.text.removeprefix("hf://").partition("@")
    usual = "keras" if re.fullmatch(KERAS_READS, repository) else "pytorch"
    if framework != (entry.take("framework") or usual):
        return None
    return {"repository": repository, "revision": revision or None}
