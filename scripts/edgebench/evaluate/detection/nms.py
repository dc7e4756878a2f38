"""Class-wise non-maximum suppression, by ONNX Runtime's operator."""

import numpy as np
import onnx.parser
import onnxruntime as ort

from edgebench.evaluate.detection.boxes import Detections

# With random weights nearly every box passes the confidence, in every class.
MOST_CANDIDATES = 10_000
GRAPH = """
<ir_version: 8, opset_import: ["": 17]>
nms (float[1, n, 4] boxes, float[1, 1, n] scores, int64[1] most, float[1] iou) => (int64[k, 3] kept)
{ kept = NonMaxSuppression(boxes, scores, most, iou) }
"""


class Suppression:
    def __init__(self, iou: float, most: int) -> None:
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        graph = onnx.parser.parse_model(GRAPH).SerializeToString()
        self._session = ort.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._limits = {"most": np.array([most], np.int64), "iou": np.array([iou], np.float32)}

    def __call__(self, candidates: Detections) -> Detections:
        candidates = candidates.best(MOST_CANDIDATES)
        kept = np.zeros(len(candidates), bool)
        for label in np.unique(candidates.labels):
            (members,) = np.nonzero(candidates.labels == label)
            inputs = {
                "boxes": candidates.corners[None, members].astype(np.float32),
                "scores": candidates.scores[None, None, members].astype(np.float32),
            }
            (chosen,) = self._session.run(None, inputs | self._limits)
            kept[members[chosen[:, 2]]] = True
        return candidates[kept]
