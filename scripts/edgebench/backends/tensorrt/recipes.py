"""How a graph gets its precision for TensorRT."""

from edgebench.api.backend import Recipe
from edgebench.api.plugins import Ref

SYMMETRIC_QDQ = Recipe(
    "qdq-s8-symmetric",
    "static Q/DQ: symmetric signed 8-bit activations, weights per channel, min-max ranges",
    Ref("edgebench.backends.tensorrt.qdq:to_symmetric_qdq"),
    calibrates_on="ranges",
)
# The build writes the cache, because its names must be those of the graph as last rewritten.
CALIBRATION_CACHE = Recipe(
    "calibration-cache",
    "the float graph and a calibration cache: symmetric 8-bit scales from min-max ranges",
    calibrates_on="ranges",
)
FP16_ALLOWED = Recipe("fp16-allowed", "the float graph; the builder may choose FP16 for each layer")
