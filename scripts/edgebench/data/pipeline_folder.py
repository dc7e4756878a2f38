"""Writes what `pipeline.steps` reads, for a device or for a deployment."""

from pathlib import Path
from typing import Any

from edgebench.data.decoder_files import copy_decoder
from edgebench.evaluate.settings import Decoding
from edgebench.files import read_json, write_json
from edgebench.pipeline import DESCRIPTION


def write_pipeline(
    folder: Path,
    inputs: Path,
    outputs: dict[str, Any],
    decoding: Decoding,
    decoder_record: Path | None = None,
) -> bool:
    """False for a model that takes no image."""
    data = read_json(inputs / "data.json")
    if not data["pixels"]:
        return False
    layout = data.get("layout")
    if layout and layout["file"]:
        reads = read_json(decoder_record)["reads"] if decoder_record else {}
        used = [*decoding["files"], *(name for name, stamp in reads.items() if stamp)]
        layout = layout | copy_decoder(Path(layout["file"]), used, folder)
    described = {
        **data["pixels"],
        "batch": read_json(inputs / "test/samples.json")["batch"],
        "outputs": outputs,
        "layout": layout,
        "selection": decoding["selection"],
        **{key: data.get(key) for key in ("scores", "background", "class_names")},
    }
    write_json(folder / DESCRIPTION, described)
    return True
