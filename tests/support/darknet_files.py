"""Small Darknet networks, and their export."""

import struct

import numpy as np

from edgebench.files import read_json
from edgebench.stages.requests import ExportRequest
from support.onnx_cases import NO_SETTINGS

NET = "[net]\nwidth=32\nheight=16\nchannels=3\n"
YOLO = "[yolo]\nnum=2\nanchors=3,4,5,6\nmask=1\nclasses=2\n"


def conv(filters, size=1, activation="linear", **options):
    options |= {"filters": filters, "size": size, "activation": activation}
    return "[convolutional]\n" + "".join(f"{key}={value}\n" for key, value in options.items())


HEAD = conv(7) + YOLO
EVERY_LAYER = "\n".join(
    [
        NET + "batch=64",
        conv(8, 3, "mish", stride=2, pad=1, batch_normalize=1),
        conv(8, 3, "leaky", padding=1, groups=8, batch_normalize=1),
        "[shortcut]\nfrom=-2\nactivation=leaky",
        "[route]\nlayers=-1\ngroups=2\ngroup_id=1",
        conv(12, 5, "swish", pad=1, groups=2),
        "[shortcut]\nfrom=0",  # which has fewer channels
        "[maxpool]\nsize=2\nstride=2",
        "[maxpool]\nsize=2\nstride=1",
        "[maxpool]\nsize=13",
        "[route]\nlayers=-1,-2,6",
        conv(6, 1, "relu", batch_normalize=1),
        "[shortcut]\nfrom=-2",  # which has more
        "[dropout]\nprobability=.15",
        conv(14),
        "[yolo]\nnum=3\nanchors=1,2, 3,4, 5.5,6\nmask=2,0\nclasses=2\nscale_x_y=1.05",
        "[route]\nlayers=-3",
        "[upsample]",
        "[route]\nlayers=-1,2",
        "[maxpool]\nsize=3\nstride=2",
        conv(8, 3, "leaky", pad=1),
        "[conv]\nfilters=7",  # logistic, by default
        "[yolo]\nanchors=7,8\nclasses=2\nnew_coords=1\nscale_x_y=2",
    ]
)
# Of each convolution above: its kernel's shape, and whether it has a batch normalization.
EVERY_KERNEL = [
    ((8, 3, 3, 3), True),
    ((8, 1, 3, 3), True),
    ((12, 2, 5, 5), False),
    ((6, 36, 1, 1), True),
    ((14, 6, 1, 1), False),
    ((8, 14, 3, 3), False),
    ((7, 8, 1, 1), False),
]


def weights_file(kernels, version=(0, 2, 5), seen="q"):
    generator, parts = np.random.default_rng(0), []
    for shape, normalizes in kernels:
        parts.append(generator.normal(0, 0.3, shape[0]))
        if normalizes:  # with variances so small that epsilon counts
            spread = generator.uniform(0.003, 0.01, shape[0])
            parts += [spread, generator.normal(0, 0.3, shape[0]), spread**2]
        parts.append(generator.normal(0, np.prod(shape[1:]) ** -0.5, np.prod(shape)))
    return struct.pack(f"<3i{seen}", *version, 64) + np.concatenate(parts).astype("<f4").tobytes()


def export_darknet(folder, cfg, weights=None, **shape):
    """Each of `cfg` and `weights` is a file or its content. Returns source.json."""
    (folder / "source").mkdir(parents=True, exist_ok=True)
    files = {"file": _as_file(cfg, folder / "net.cfg")}
    if weights is not None:
        files["weights"] = _as_file(weights, folder / "net.weights")
    exporter = "edgebench.sources.darknet.export:export"
    settings = {"random": weights is None, "shape": NO_SETTINGS | shape}
    ExportRequest(
        exported=folder / "darknet.onnx",
        source=folder / "source",
        origin="net.cfg",
        exporter=exporter,
        files=files,
        checksums={},
        settings=settings,
    ).run()
    return read_json(folder / "source/source.json")


def _as_file(content, file):
    if not isinstance(content, str | bytes):
        return str(content)
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    return str(file)
