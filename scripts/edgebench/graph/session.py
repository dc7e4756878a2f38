"""A graph run on the host, node by node as written."""

import re
import tempfile
from collections.abc import Callable
from pathlib import Path

import onnx
import onnxruntime as ort

from edgebench.api.tensors import Tensors
from edgebench.errors import Failed, Unsupported
from edgebench.graph import storage
from edgebench.graph.signs import unsign_wide_weights
from edgebench.threads import job_threads

MISSING_OPERATOR = re.compile(
    r"(?:No Op registered for|Could not find an implementation for) (\w+)"
    r"|([\w.:]+)\(-?\d+\) is not a registered function/op"
)


def open_plain(graph: Path | onnx.ModelProto) -> Callable[[Tensors], Tensors]:
    """A graph of over 2 GB can be opened only as a file."""
    model = graph if isinstance(graph, Path) else graph.SerializeToString()
    options = ort.SessionOptions()
    # The optimizer is one of the things under test.
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = job_threads()
    options.log_severity_level = 3
    try:
        session = ort.InferenceSession(model, options, ["CPUExecutionProvider"])
    except Exception as error:
        if missing := MISSING_OPERATOR.search(str(error)):
            raise Unsupported(
                f"ONNX Runtime, which computes the reference, has no operator "
                f"{missing[1] or missing[2]}"
            ) from error
        raise Failed(f"the graph is not valid: {error}") from error
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))


def open_quantized(graph: Path, scratch: Path) -> Callable[[Tensors], Tensors]:
    """So that its integer operators give the same on every host."""
    model = storage.load_structure(graph)
    if not unsign_wide_weights(model.graph, graph.parent):
        return open_plain(graph)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        storage.save(model, copy := Path(folder, graph.name), weights_in=graph.parent)
        return open_plain(copy)
