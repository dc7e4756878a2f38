"""The artifact is the flatbuffer itself: XNNPACK packs its weights when it loads."""

import shutil

from edgebench.api.backend import Order


def build(order: Order) -> None:
    shutil.copyfile(order.graph, order.folder / "model.tflite")
