"""An ONNX file is its own export. No heavy imports: the Snakefile loads this."""

import mmap
import os
import re
from pathlib import Path

from edgebench.api.plugins import Ref
from edgebench.api.source import Entry, Exporter, Format, Source

# In protobuf: the key "location", then the length of its value.
LOCATION_ENTRY = rb"\x0a\x08location\x12([\x01-\x7f])(?=(.{1,127}))"


class Onnx(Format):
    suffixes = (".onnx",)

    def identify(self, entry: Entry) -> Source | None:
        if entry.suffix not in self.suffixes:
            return None
        files, exporter = entry.source_file(), Ref[Exporter](f"{__package__}.export:export")
        weights = _external_data(files["file"]) if isinstance(files["file"], Path) else ()
        return Source(entry.text, exporter, "onnx", ("onnx",), files=files, companions=weights)


FORMAT = Onnx()


def _external_data(file: Path) -> tuple[Path, ...]:
    """The files of weights that an ONNX file names, found without parsing it or importing onnx."""
    if not file.stat().st_size:
        return ()
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, prot=mmap.PROT_READ) as content:
        found = re.findall(LOCATION_ENTRY, content, re.DOTALL)
    names = {text[: length[0]] for length, text in found}
    return tuple(sorted(filter(Path.is_file, (file.parent / os.fsdecode(name) for name in names))))
