"""Tells from a model's config how it is exported. No heavy imports: the Snakefile loads this."""

import mmap
import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from edgebench.api.source import Download, Source
from edgebench.errors import ConfigError

PACKAGE = "edgebench.sources"
FUNCTION = r"(.+\.py):(\w+)"
HUB = r"hf://(timm/[\w.-]+)(?:@([0-9a-f]{40}))?"
LIBRARY = r"(timm|torchvision):([\w.-]+)"
URL = r"https?://.+"
KERAS_READS = r"timm/resnet(18|26|34|50|101|152)\.\w+"
IMPORTS_PYTORCH = r"^\s*(?:from|import) (?:torch|torchvision|timm)\b"
# In protobuf: the key "location", then the length of its value.
LOCATION_ENTRY = rb"\x0a\x08location\x12([\x01-\x7f])(?=(.{1,127}))"
CHECKSUM_KEYS = {"source": "sha256", "weights": "weights_sha256"}
OPTIONAL_KEYS = ("sha256", "weights", "weights_sha256", "custom_objects", "framework")

FindPath = Callable[..., Path]  # of a text, with `where` and `is_folder`


class Entry:
    """A model's config, which remembers the keys that its format has read."""

    def __init__(self, config: dict[str, Any], find_path: FindPath, where: str) -> None:
        self.text: str = config["source"]
        self.where = where
        self.unread = {key: config[key] for key in OPTIONAL_KEYS if key in config}
        self.checksums: dict[str, str] = {}
        self.find_path = find_path

    def take(self, key: str) -> Any:
        return self.unread.pop(key, None)

    def file(self, key: str, text: str, argument: str) -> dict[str, Path | Download]:
        checksum = (self.take(CHECKSUM_KEYS[key]) or "").lower()
        if not re.fullmatch(URL, text):
            self.checksums |= {argument: checksum} if checksum else {}
            return {argument: self.find_path(text, where=f"{self.where}.{key}")}
        if not checksum:
            raise ConfigError(
                f"{self.where}.{key}: a URL needs `{CHECKSUM_KEYS[key]}`, as sha256sum prints it."
            )
        return {argument: Download(text, checksum)}

    def source_file(self) -> dict[str, Path | Download]:
        return self.file("source", self.text, "file")

    def function(self, key: str, text: str) -> tuple[Path, str]:
        file, _, name = text.rpartition(":")
        return self.find_path(file, where=f"{self.where}.{key}"), name


def identify(config: dict[str, Any], find_path: FindPath, where: str) -> Source:
    entry = Entry(config, find_path, where)
    source = _format_of(entry)(entry)
    for key in entry.unread:
        raise ConfigError(f"{where}.{key}: this has no effect with the source {entry.text!r}.")
    return replace(source, checksums=entry.checksums)


def _format_of(entry: Entry) -> Callable[[Entry], Source]:
    text = entry.text
    is_url = re.fullmatch(URL, text)
    for pattern, named in ((FUNCTION, _function), (HUB, _hub), (LIBRARY, _library)):
        if not is_url and re.fullmatch(pattern, text):
            return named
    suffix = PurePosixPath(urlsplit(text).path if is_url else text).suffix.lower()
    if suffix in BY_SUFFIX and (is_url or "://" not in text):
        return BY_SUFFIX[suffix]
    try:
        entry.find_path(text, where=entry.where, is_folder=True)
    except ConfigError:
        raise ConfigError(
            f"{entry.where}.source: {text!r} is none of a model file or its URL "
            f"({', '.join(BY_SUFFIX)}), a SavedModel's folder, file.py:function, "
            "hf://timm/NAME, timm:NAME or torchvision:NAME."
        ) from None
    return _saved_model


def _onnx(entry: Entry) -> Source:
    files = entry.source_file()
    weights = _external_data(files["file"]) if isinstance(files["file"], Path) else ()
    function = f"{PACKAGE}.onnx_file:export"
    return Source(entry.text, function, "onnx", ("onnx",), files=files, companions=weights)


def _keras_file(entry: Entry) -> Source:
    files, name = entry.source_file(), None
    if custom_objects := entry.take("custom_objects"):
        files["custom_objects"], name = entry.function("custom_objects", custom_objects)
    return _tensorflow(entry, "keras_file", files=files, settings={"name": name})


def _saved_model(entry: Entry) -> Source:
    folder = entry.find_path(entry.text, where=entry.where, is_folder=True)
    if not (folder / "saved_model.pb").is_file():
        raise ConfigError(f"{entry.where}.source: the folder {folder} has no saved_model.pb.")
    content = (folder / "saved_model.pb", *sorted(folder.glob("variables/*")))
    source = _tensorflow(entry, "saved_model", files={"folder": folder}, companions=content)
    return replace(source, formats=("savedmodel", "onnx"))


def _tflite(entry: Entry) -> Source:
    source = _tensorflow(entry, "tflite", files=entry.source_file())
    runtime = f"{PACKAGE}.tensorflow.tflite_runtime"
    return replace(source, formats=("tflite", "onnx"), runtime=runtime)


def _function(entry: Entry) -> Source:
    file, name = entry.function("source", entry.text)
    imports_pytorch = re.search(IMPORTS_PYTORCH, file.read_text(errors="replace"), re.M)
    framework = entry.take("framework") or ("pytorch" if imports_pytorch else "keras")
    in_framework = _pytorch if framework == "pytorch" else _tensorflow
    source = in_framework(entry, "function", files={"file": file}, settings={"name": name})
    if (weights := entry.take("weights")) not in (None, "random"):
        raise ConfigError(
            f"{entry.where}.weights: a function loads its own weights; "
            "`random` says that it does not."
        )
    return replace(source, stated={"random_weights": True}) if weights else source


def _hub(entry: Entry) -> Source:
    repository, _, revision = entry.text.removeprefix("hf://").partition("@")
    # Keras can load these, which spares the default study PyTorch's several gigabytes.
    framework = entry.take("framework") or (
        "keras" if re.fullmatch(KERAS_READS, repository) else ""
    )
    in_framework = _tensorflow if framework == "keras" else _pytorch
    settings = {"repository": repository, "revision": revision or None}
    return in_framework(entry, "hub", settings=settings)


def _library(entry: Entry) -> Source:
    library, _, name = entry.text.partition(":")
    return _pytorch(entry, f"{library}_name", **_weights(entry, name=name))


def _pytorch_file(entry: Entry) -> Source:
    return _pytorch(entry, "file", files=entry.source_file())


def _darknet(entry: Entry) -> Source:
    if "weights" not in entry.unread:
        raise ConfigError(f"{entry.where}: a Darknet cfg needs `weights`: a file, or `random`.")
    source = Source(
        entry.text,
        f"{PACKAGE}.darknet.export:export",
        "darknet",
        ("darknet", "onnx"),
        f"{PACKAGE}.darknet.runtime",
        needs_shape=True,
        decode="darknet",
        **_weights(entry),
    )
    return replace(source, files=source.files | entry.source_file())


def _weights(entry: Entry, **settings: Any) -> dict[str, Any]:
    """The function gets `random`, and `weights` too where a file is named."""
    text = entry.take("weights")
    files = {} if text in (None, "random") else entry.file("weights", text, "weights")
    return {"files": files, "settings": settings | {"random": text == "random"}}


def _tensorflow(entry: Entry, module: str, **fields: Any) -> Source:
    package, formats = f"{PACKAGE}.tensorflow", ("keras", "onnx")
    function, runtime = f"{package}.{module}:export", f"{package}.runtime"
    return Source(entry.text, function, "keras", formats, runtime, needs_shape=True, **fields)


def _pytorch(entry: Entry, module: str, **fields: Any) -> Source:
    package, formats = f"{PACKAGE}.pytorch", ("pytorch", "onnx")
    function, runtime = f"{package}.{module}:export", f"{package}.runtime"
    return Source(entry.text, function, "pytorch", formats, runtime, needs_shape=True, **fields)


def _external_data(file: Path) -> tuple[Path, ...]:
    """The files of weights that an ONNX file names, found without parsing it or importing onnx."""
    if not file.stat().st_size:
        return ()
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, prot=mmap.PROT_READ) as content:
        found = re.findall(LOCATION_ENTRY, content, re.DOTALL)
    names = {text[: length[0]] for length, text in found}
    return tuple(sorted(filter(Path.is_file, (file.parent / os.fsdecode(name) for name in names))))


BY_SUFFIX = {
    ".onnx": _onnx,
    **dict.fromkeys([".keras", ".h5", ".hdf5"], _keras_file),
    ".tflite": _tflite,
    **dict.fromkeys([".pt2", ".pt", ".pth", ".torchscript"], _pytorch_file),
    ".cfg": _darknet,
}
