"""The config's keys that decoding takes. No heavy imports: the Snakefile loads this."""

from typing import Any, NotRequired, TypedDict


class DetectorLayout(TypedDict):
    """How outputs become boxes."""

    decode: str  # a built-in decoder, or the name of a function in `file`
    file: str | None
    heads: dict[str, Any] | None
    box_units: str
    box_order: str
    keypoint_values: NotRequired[int]  # for each box; `prepare` adds what the model's file states


class Selection(TypedDict):
    """Which boxes are kept. A change here repeats no build and no timing."""

    confidence: float
    nms_iou: float
    max_detections: int


class Decoding(TypedDict):
    """What decoding away from the host needs, beside the layout."""

    selection: Selection | None
    files: list[str]  # the user's own decoder, and the modules beside it that it imports
