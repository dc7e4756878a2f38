"""What a cfg means: each section's layer, with Darknet's defaults, and the whole network."""

import math
from fractions import Fraction
from pathlib import Path

from edgebench.api.source import Head
from edgebench.errors import Failed, Unsupported
from edgebench.sources.darknet.cfg import Section, read_sections

ACTIVATIONS = ("linear", "leaky", "relu", "mish", "swish", "logistic")
BOX_FIELDS = 5  # x, y, width, height and objectness


class Layer:
    """By default, one that passes on the output of the layer before it."""

    def __init__(self, section: Section, earlier: list["Layer"]) -> None:
        self.section = section
        self.name = f"{len(earlier):03}_{section.kind}"
        self.inputs = earlier[-1:]
        self.channels: int = earlier[-1].channels if earlier else 0
        # The image's pixels for each of this layer's, along one side.
        self.reduction: Fraction = earlier[-1].reduction if earlier else Fraction(1)
        self.activation = "linear"

    def side(self, length: int) -> int:
        """The output's height or width, given the input's."""
        return length


class Net(Layer):
    """The image."""

    def __init__(self, section: Section) -> None:
        super().__init__(section, [])
        self.channels = section.integer("channels")
        self.size = [section.integer("height"), section.integer("width")]
        self.letterbox = section.flag("letter_box")


class Window(Layer):
    size: int
    stride: int
    padding: tuple[int, int]  # before and after

    def side(self, length: int) -> int:
        return (length + sum(self.padding) - self.size) // self.stride + 1


class Convolutional(Window):
    def __init__(self, section: Section, earlier: list[Layer]) -> None:
        super().__init__(section, earlier)
        self.size = section.integer("size", 1)
        self.stride = section.integer("stride", 1)
        padding = self.size // 2 if section.flag("pad") else section.integer("padding", 0, least=0)
        self.padding = (padding, padding)
        self.reduction *= self.stride
        self.groups = section.integer("groups", 1)
        self.normalizes = section.flag("batch_normalize")
        self.activation = _activation(section, "logistic")
        depth, self.channels = self.channels, section.integer("filters", 1)
        if depth % self.groups or self.channels % self.groups:
            raise Failed(
                f"{section.where('groups')} must divide both the {depth} channels "
                f"and the {self.channels} filters"
            )
        self.kernel_shape = (self.channels, depth // self.groups, self.size, self.size)
        section.refuse_unless(
            **dict.fromkeys(["antialiasing", "binary", "xnor", "bin_output", "coordconv"], 0),
            **dict.fromkeys(["cbn", "flipped", "dontload", "dontloadscales"], 0),
            stride_x=self.stride,
            stride_y=self.stride,
            dilation=1,
            share_index=None,
        )


class Maxpool(Window):
    def __init__(self, section: Section, earlier: list[Layer]) -> None:
        super().__init__(section, earlier)
        self.stride = section.integer("stride", 1)
        self.size = section.integer("size", self.stride)
        both_sides = section.integer("padding", self.size - 1, least=0)
        self.padding = (both_sides // 2, both_sides - both_sides // 2)
        if max(self.padding) >= self.size:
            raise Failed(f"{section.where('padding')} leaves windows that hold only padding")
        self.reduction *= self.stride
        section.refuse_unless(
            **dict.fromkeys(["antialiasing", "maxpool_depth", "maxpool_zero_nonmax"], 0),
            stride_x=self.stride,
            stride_y=self.stride,
        )


class Upsample(Layer):
    def __init__(self, section: Section, earlier: list[Layer]) -> None:
        super().__init__(section, earlier)
        self.factor = section.integer("stride", 2)
        self.reduction /= self.factor
        section.refuse_unless(scale=1)

    def side(self, length: int) -> int:
        return length * self.factor


class Route(Layer):
    """Joins earlier layers, or takes one group of a layer's channels."""

    def __init__(self, section: Section, earlier: list[Layer]) -> None:
        super().__init__(section, earlier)
        self.inputs = _referred_to(section, "layers", earlier)
        self.groups = section.integer("groups", 1)
        self.group = section.integer("group_id", 0, least=0)
        if self.group >= self.groups:
            raise Failed(f"{section.where('group_id')} must be less than groups={self.groups}")
        if self.groups > 1 and len(self.inputs) > 1:  # OpenCV could not check it
            raise Unsupported(f"{section.where('groups')} is not supported with several layers")
        depth = sum(each.channels for each in self.inputs)
        if depth % self.groups:
            raise Failed(f"{section.where('groups')} must divide the {depth} channels")
        self.channels = depth // self.groups
        self.reduction = self.inputs[0].reduction


class Shortcut(Layer):
    """Adds another layer to the one before, over the channels that both have."""

    def __init__(self, section: Section, earlier: list[Layer]) -> None:
        super().__init__(section, earlier)
        self.inputs += _referred_to(section, "from", earlier)
        if len(self.inputs) > 2:
            raise Unsupported(f"{section.where('from')} is not supported: it names several layers")
        self.activation = _activation(section, "linear")
        section.refuse_unless(weights_type="none", alpha=1, beta=1)


class Yolo(Layer):
    """Marks its input as an output of the network. The host turns that into boxes."""

    def __init__(self, section: Section, earlier: list[Layer]) -> None:
        super().__init__(section, earlier)
        self.classes = section.integer("classes", 20)
        count, lengths = section.integer("num", 1), section.lengths("anchors")
        if len(lengths) < 2 * count:
            raise Failed(
                f"{section.where('anchors')} has {len(lengths)} numbers, "
                f"but num={count} needs {2 * count}"
            )
        del lengths[2 * count :]  # Darknet reads no further, and OpenCV allows no more
        mask = section.integers("mask", [*range(count)])
        if not all(0 <= index < count for index in mask):
            raise Failed(f"{section.where('mask')} must choose among anchors 0 to {count - 1}")
        if (needed := len(mask) * (BOX_FIELDS + self.classes)) != self.channels:
            raise Failed(
                f"{section.where()} with {len(mask)} anchors and {self.classes} classes needs "
                f"{needed} channels, but {earlier[-1].name} has {self.channels}"
            )
        self.head: Head = {
            "anchors": [lengths[2 * index : 2 * index + 2] for index in mask],
            "scale_x_y": section.length("scale_x_y", 1.0),
            "new_coords": section.flag("new_coords"),
        }
        self.suppression = section.word("nms_kind", "default")


KINDS: dict[str, type[Layer]] = {
    "convolutional": Convolutional,
    "maxpool": Maxpool,
    "upsample": Upsample,
    "route": Route,
    "shortcut": Shortcut,
    "dropout": Layer,
    "yolo": Yolo,
}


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


def _activation(section: Section, default: str) -> str:
    if (name := section.word("activation", default)) not in ACTIVATIONS:
        raise Unsupported(
            f"{section.where('activation')} is not supported; these are: {', '.join(ACTIVATIONS)}"
        )
    return name


def _referred_to(section: Section, key: str, earlier: list[Layer]) -> list[Layer]:
    """Indices count from the first layer after [net], or back from this one."""
    try:
        return [earlier[1:][index] for index in section.integers(key)]
    except IndexError:
        raise Failed(
            f"{section.where(key)} must name some of the {len(earlier) - 1} layers before it"
        ) from None


def _text(size: list[int]) -> str:
    return "×".join(map(str, size))
