"""Compiles an ONNX graph into a module for the device's CPU, weights included."""

import tempfile
from pathlib import Path

from edgebench.api.backend import BuildRequest, BuildResult
from edgebench.backends.iree import compiler
from edgebench.backends.iree.dispatches import read_dispatches
from edgebench.backends.iree.importer import import_graph
from edgebench.backends.iree.record import DISPATCHES
from edgebench.backends.iree.runtime import MODULE, SIGNATURE
from edgebench.files import write_json


def build(request: BuildRequest) -> BuildResult:
    flags = compiler.flags_for(request.facts)
    with tempfile.TemporaryDirectory(dir=request.folder) as scratch:
        imported, scheduled = Path(scratch, "imported.mlirbc"), Path(scratch, "scheduled.mlirbc")
        signature = import_graph(request.graph, imported)
        # It pauses where the dispatches are final, and still hold their arithmetic and origins.
        compiler.run(imported, scheduled, *flags, "--compile-to=stream", "--emit-mlir-bytecode")
        compiler.run(scheduled, request.folder / MODULE, *flags, "--compile-from=stream")
        write_json(request.folder / DISPATCHES, read_dispatches(scheduled, request.facts["isa"]))
    write_json(request.folder / SIGNATURE, signature | {"flags": flags})
    return BuildResult(records=[DISPATCHES])
