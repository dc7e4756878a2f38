"""The `peaks` stage: the roofs of a device's roofline."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edgebench.analysis.layers.peaks import combine, measured_peaks, needs_measuring
from edgebench.api.board import Board
from edgebench.api.facts import DeviceSetup
from edgebench.api.manifest import RuntimeSpec
from edgebench.api.plugins import Ref
from edgebench.api.profile import Peak
from edgebench.devices.connection import Connection, connect
from edgebench.errors import Failed, Provisional, Transient
from edgebench.files import write_json
from edgebench.stages.requests import PeaksRequest

SIZES = (256, 512, 1024)  # which is fastest depends on the caches and the threads
# The operator, and the types of its input, its weights and its result.
GEMMS = {
    "fp32": ("MatMul", "float32", "float32", TensorProto.FLOAT),
    "int8": ("MatMulInteger", "uint8", "int8", TensorProto.INT32),
}


def run(request: PeaksRequest) -> None:
    device, stated = request.device, request.stated
    listed: list[Peak] = []
    measured: list[Peak] = []
    fault = None
    with connect(request.transport, device["facts"]) as connection:
        if request.board:
            board = Ref[Board](request.board).load()
            limits = connection.session.clock_limits(board.driver, device["clocks"])
            listed = board.peaks(device["facts"], limits)
        try:
            measured = (
                _measure(connection, request.manifest, device) if needs_measuring(stated) else []
            )
        except Failed as error:  # such as a runtime that the board cannot get
            print(f"the CPU's peaks could not be measured: {error}")
            fault = error
    found = combine(stated, listed, measured)
    if fault and not found:
        raise fault
    write_json(request.peaks, found)
    if isinstance(fault, Transient):
        raise Provisional(str(fault))


def _measure(connection: Connection, manifest: RuntimeSpec, device: DeviceSetup) -> list[Peak]:
    interpreter = connection.interpreter(manifest)
    with tempfile.TemporaryDirectory() as folder:
        gemms = [_write_gemm(Path(folder), each, size) for each in GEMMS for size in SIZES]
        sent = connection.send(Path(folder))
        gemms = [gemm | {"folder": f"{sent}/{gemm['folder']}"} for gemm in gemms]
        worker = connection.isolated_worker(interpreter, device["cpus"], device["clocks"])
        reply = worker.peaks(manifest["runtime"], gemms, device["threads"])
    return measured_peaks(reply["gops"], reply["gb_per_s"])


def _write_gemm(parent: Path, precision: str, size: int) -> dict[str, Any]:
    """With constant weights, which the runtime packs beforehand as it does a layer's."""
    op, dtype, weight_dtype, result = GEMMS[precision]
    square = [size, size]
    weights = np.random.default_rng(0).uniform(-60, 60, square).astype(weight_dtype)
    operand = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    graph = helper.make_graph(
        [helper.make_node(op, ["x", "w"], ["y"])],
        "gemm",
        [helper.make_tensor_value_info("x", operand, square)],
        [helper.make_tensor_value_info("y", result, square)],
        [numpy_helper.from_array(weights, "w")],
    )
    folder = parent / f"{precision}-{size}"
    folder.mkdir()
    # Old enough for JetPack 4's ONNX Runtime.
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=6)
    onnx.save(model, folder / "model.onnx")
    return {"folder": folder.name, "precision": precision, "size": size, "dtype": dtype}
