"""A whole cfg: its layers, and their sizes for an image."""

import math
from pathlib import Path

from edgebench.errors import Failed, Unsupported
from edgebench.sources.darknet.cfg import read_sections
from edgebench.sources.darknet.layers import KINDS, Convolutional, Layer, Net, Yolo


class Network:
    def __init__(self, file: Path) -> None:
        self.file = file
        first, *others = read_sections(file)
        self.image = Net(first)
        self.layers: list[Layer] = [self.image]
        for section in others:
            if section.kind not in KINDS:
                raise Unsupported(
                    f"{section.where()} is not supported; these are: {', '.join(KINDS)}"
                )
            layer = KINDS[section.kind](section, self.layers)
            if any(isinstance(each, Yolo) for each in layer.inputs):
                raise Unsupported(f"{section.where()} reads a yolo layer, which is not supported")
            self.layers.append(layer)
        self.convolutions = [each for each in self.layers if isinstance(each, Convolutional)]
        self.heads = [each for each in self.layers if isinstance(each, Yolo)]
        if not (self.convolutions and self.heads):
            raise Unsupported(f"{file} is no detector: it needs [convolutional] and [yolo] layers")
        for head in self.heads:
            if head.classes != self.heads[0].classes:
                raise Failed(
                    f"{head.section.where('classes')} differs from the first yolo layer's "
                    f"{self.heads[0].classes}"
                )

    def sizes(self, image_size: list[int]) -> dict[Layer, list[int]]:
        """The height and width of each layer's output."""
        stride = math.lcm(*(each.reduction.numerator for each in self.layers))
        if any(side % stride for side in image_size):
            raise Failed(
                f"the size {_text(image_size)} does not divide by {stride}, the stride of "
                f"{self.file}; set preprocess.size to a multiple of it"
            )
        sizes: dict[Layer, list[int]] = {self.image: image_size}
        for layer in self.layers[1:]:
            given = [sizes[each] for each in layer.inputs]
            if any(size != given[0] for size in given):
                listed = " and ".join(map(_text, given))
                raise Failed(f"{layer.section.where()} joins layers of the sizes {listed}")
            sizes[layer] = [layer.side(length) for length in given[0]]
            if min(sizes[layer]) < 1:
                raise Failed(f"{layer.section.where()} is larger than its {_text(given[0])} input")
        return sizes

    def spelled_out(self) -> str:
        return "\n".join(layer.section.spelled_out() for layer in self.layers)


def _text(size: list[int]) -> str:
    return "×".join(map(str, size))
