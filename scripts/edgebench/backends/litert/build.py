"""The artifact is the flatbuffer itself: XNNPACK packs its weights when it loads."""

import shutil

from edgebench.api.backend import BuildRequest


def build(request: BuildRequest) -> None:
    shutil.copyfile(request.graph, request.folder / "model.tflite")
