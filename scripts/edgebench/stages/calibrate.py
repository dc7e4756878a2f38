"""The `calibrate` stage: the range of every float tensor, for all ONNX recipes to share."""

import tempfile
from pathlib import Path

from onnxruntime.quantization import CalibrationDataReader
from onnxruntime.quantization.calibrate import create_calibrator, save_tensors_data

from edgebench.agent.feeds import Feeds
from edgebench.api.tensors import Tensors
from edgebench.files import write_json
from edgebench.graph import storage
from edgebench.graph.interface import is_quantized
from edgebench.stages.requests import CalibrateRequest


class _Reader(CalibrationDataReader):
    def __init__(self, feeds: Feeds, size: int) -> None:
        self._batches = feeds.batches(size)

    def get_next(self) -> Tensors | None:
        return next(self._batches, None)


def run(request: CalibrateRequest) -> None:
    model = storage.load_structure(request.simplified)
    if is_quantized(model.graph):  # it has its own ranges, and no recipe will read these
        write_json(request.ranges, {})
        return
    with tempfile.TemporaryDirectory(dir=request.ranges.parent) as scratch:
        observed = str(Path(scratch, "observed.onnx"))
        calibrator = create_calibrator(
            request.simplified,
            augmented_model_path=observed,
            use_external_data_format=storage.is_large(model),
        )
        calibrator.collect_data(_Reader(Feeds(request.inputs / "calibration"), request.size))
        save_tensors_data(calibrator.compute_data(), request.ranges)
