"""A .tflite source's own framework is the LiteRT backend's runtime."""

import ai_edge_litert

from edgebench.backends.litert.runtime import Session

__all__ = ["Session", "versions"]


def versions() -> dict[str, str]:
    return {"LiteRT": ai_edge_litert.__version__}
