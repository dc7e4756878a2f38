"""Which sources TensorFlow exports. No heavy imports: the Snakefile loads this."""

from dataclasses import replace
from typing import Any

from edgebench.api.plugins import Ref
from edgebench.api.source import Entry, Exporter, Format, Source
from edgebench.errors import ConfigError
from edgebench.sources import frameworks


class TensorFlow(Format):
    suffixes = (".keras", ".h5", ".hdf5", ".tflite")
    names = ("a SavedModel's folder", *frameworks.NAMES)

    def identify(self, entry: Entry) -> Source | None:
        if fields := frameworks.function_or_hub(entry, "keras"):
            return _source(entry, **fields)
        if entry.suffix == ".tflite":
            source = _source(entry, "tflite", files=entry.source_file())
            runtime = Ref[Any](f"{__package__}.tflite_runtime")
            return replace(source, formats=("tflite", "onnx"), runtime=runtime)
        return _keras_file(entry) if entry.suffix in self.suffixes else _saved_model(entry)


FORMAT = TensorFlow()


def _keras_file(entry: Entry) -> Source:
    files, name = entry.source_file(), None
    if custom_objects := entry.take("custom_objects"):
        files["custom_objects"], name = entry.function("custom_objects", custom_objects)
    return _source(entry, "keras_file", files=files, settings={"name": name})


def _saved_model(entry: Entry) -> Source | None:
    try:
        folder = entry.find_path(entry.text, where=entry.where, is_folder=True)
    except ConfigError:
        return None
    if not (folder / "saved_model.pb").is_file():
        raise ConfigError(f"{entry.where}.source: the folder {folder} has no saved_model.pb.")
    content = (folder / "saved_model.pb", *sorted(folder.glob("variables/*")))
    source = _source(entry, "saved_model", files={"folder": folder}, companions=content)
    return replace(source, formats=("savedmodel", "onnx"))


def _source(entry: Entry, module: str, **fields: Any) -> Source:
    exporter = Ref[Exporter](f"{__package__}.{module}:export")
    formats, runtime = ("keras", "onnx"), Ref[Any](f"{__package__}.runtime")
    return Source(entry.text, exporter, "keras", formats, runtime, needs_shape=True, **fields)
