"""Tells from a model's `source` how it is exported. No heavy imports: the Snakefile loads this."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgebench.errors import ConfigError

TIMM_RESNET = r"hf://(timm/resnet(?:18|26|34|50|101|152)\.\w+)(?:@([0-9a-f]{40}))?"
# In protobuf: the key "location", then the length of its value.
LOCATION_ENTRY = rb"\x0a\x08location\x12([\x01-\x7f])"
LARGEST_BARE_GRAPH_BYTES = 64_000_000  # a larger file holds its own weights


@dataclass(frozen=True)
class Source:
    # Writes `exported` and, in the folder `source`, source.json and any other format's files.
    function: str
    environment: str
    formats: tuple[str, ...]  # what a backend can start from, the source's own first
    settings: dict[str, Any]
    files: tuple[Path, ...] = ()  # the export is redone when one of them changes
    needs_shape: bool = False  # the function also takes `shape`


def identify(text: str, find_file: Callable[[str], Path], where: str) -> Source:
    if match := re.fullmatch(TIMM_RESNET, text):
        return _keras("timm", {"repository": match[1], "revision": match[2]})
    if match := re.fullmatch(r"(.+\.py):(\w+)", text):
        file = find_file(match[1])
        return _keras("function", {"file": str(file), "name": match[2], "origin": text}, file)
    if text.lower().endswith(".onnx") and "://" not in text:
        file = find_file(text)
        files = (file, *_external_data(file))
        settings = {"file": str(file), "origin": text}
        return Source("edgebench.sources.onnx_file:export", "onnx", ("onnx",), settings, files)
    raise ConfigError(
        f"{where}: {text!r} is none of an .onnx file, file.py:function, or a timm ResNet "
        "such as hf://timm/resnet18.a1_in1k."
    )


def _keras(module: str, settings: dict[str, Any], *files: Path) -> Source:
    function = f"edgebench.sources.{module}:export"
    return Source(function, "keras", ("keras", "onnx"), settings, files, needs_shape=True)


def _external_data(file: Path) -> list[Path]:
    """The files of weights that an ONNX file names, found without parsing it or importing onnx."""
    if file.stat().st_size > LARGEST_BARE_GRAPH_BYTES:
        return []
    content = file.read_bytes()
    names = {content[m.end() : m.end() + m[1][0]] for m in re.finditer(LOCATION_ENTRY, content)}
    return sorted(filter(Path.is_file, (file.parent / os.fsdecode(name) for name in names)))
