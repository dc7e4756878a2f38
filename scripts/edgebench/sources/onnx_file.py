"""An ONNX file of the user's."""

from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from edgebench.disk import require_free_space
from edgebench.errors import Failed
from edgebench.sources.contract import About


def export(exported: Path, source: Path, file: Path) -> About:
    try:
        model = onnx.load(file, format="protobuf")
    except DecodeError:
        model = onnx.ModelProto()
    # A file cut between two fields still parses, but the operator sets are written last.
    if not (model.graph.output and model.opset_import):
        raise Failed(f"{file} is not a whole ONNX file; it may be truncated")
    require_free_space(source, model.ByteSize(), "a copy of the model")
    onnx.save(model, exported)
    return {}
