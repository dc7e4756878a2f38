"""The config's keys that decoding takes. No heavy imports: the Snakefile loads this."""

from typing import Any, TypedDict


class DetectorSettings(TypedDict):
    decode: str  # a built-in decoder, or the name of a function in `file`
    file: str | None
    heads: dict[str, Any] | None
    box_units: str
    box_order: str
    confidence: float
    nms_iou: float
    max_detections: int
