"""Darknet sources: what a cfg and its weights mean, and what is refused."""

import csv
import re
import struct
import subprocess

import numpy as np
import onnx
import pytest

from edgebench.engine import environments
from edgebench.errors import Failed, Unsupported
from edgebench.graph.comparison import Comparison
from edgebench.graph.session import open_plain
from edgebench.graph.tensors import describe
from support import onnx_cases
from support.darknet_files import (
    EVERY_KERNEL,
    EVERY_LAYER,
    HEAD,
    NET,
    YOLO,
    conv,
    export_darknet,
    weights_file,
)

RUN_OPENCV = """
import pathlib, numpy
from edgebench.sources.darknet.runtime import Session
numpy.savez("outputs.npz", **Session(pathlib.Path("source"), 1).run(dict(numpy.load("inputs.npz"))))
"""


def images(*shape):
    return {"000_net": np.random.default_rng(0).random(shape, np.float32)}


def run(folder, inputs):
    return open_plain(folder / "darknet.onnx")(inputs)


def shapes(folder):
    graph = onnx.load(folder / "darknet.onnx").graph
    return {value.name: describe(value).shape for value in [*graph.input, *graph.output]}


def assert_opencv_agrees(folder, inputs):
    np.savez(folder / "inputs.npz", **inputs)
    command = [environments.python("darknet"), "-c", RUN_OPENCV]
    subprocess.run(command, cwd=folder, env=environments.child_variables(), check=True)
    comparison = Comparison()
    comparison.add(dict(np.load(folder / "outputs.npz")), run(folder, inputs))
    assert comparison.faults() == []
    assert comparison.sqnr_db() > 110


def test_every_layer_agrees_with_opencv(tmp_path):
    export_darknet(tmp_path, EVERY_LAYER, weights_file(EVERY_KERNEL), batch=2, size=[24, 40])
    onnx.checker.check_model(tmp_path / "darknet.onnx", full_check=True)
    assert_opencv_agrees(tmp_path, images(2, 3, 24, 40))


def test_trained_weights_agree_with_opencv(tmp_path, shared_data):
    files = (shared_data / f"models/yolo-fastest-1.1.{suffix}" for suffix in ("cfg", "weights"))
    about = export_darknet(tmp_path, *files)
    assert about["heads"]["121_convolutional"]["anchors"] == [[115, 73], [119, 199], [242, 238]]
    assert_opencv_agrees(tmp_path, images(1, 3, 320, 320))


@pytest.mark.parametrize(
    ("name", "published_bytes"),
    [("yolov3-tiny", 35_434_956), ("yolov4-tiny", 24_251_276), ("yolov4", 257_717_640)],
)
def test_cfgs_need_weights_of_the_published_size(tmp_path, shared_data, name, published_bytes):
    with pytest.raises(Failed, match=f"has 20 bytes, but .* need {published_bytes:,}$"):
        export_darknet(
            tmp_path, shared_data / f"models/{name}.cfg", struct.pack("<3iq", 0, 2, 5, 0)
        )


@pytest.mark.parametrize(
    ("version", "seen"), [((0, 1, 0), "i"), ((0, 2, 0), "q"), ((1, 0, 0), "q")]
)
def test_batch_normalization_after_either_header(tmp_path, version, seen):
    bias, scale, mean, variance, kernel = 1, 0.02, 3, 9e-5, 5
    numbers = np.repeat([bias, scale, mean, variance, kernel], 7).astype("<f4")
    cfg = NET.replace("channels=3", "channels=1") + conv(7, batch_normalize=1) + YOLO
    export_darknet(tmp_path, cfg, struct.pack(f"<3i{seen}", *version, 9) + numbers.tobytes())
    (output,) = run(tmp_path, {"000_net": np.full((1, 1, 16, 32), 2, np.float32)}).values()
    np.testing.assert_allclose(output, (2 * kernel - mean) * scale / 0.01 + bias, rtol=1e-6)


def test_heads_preprocessing_and_defaults(tmp_path):
    about = export_darknet(tmp_path, EVERY_LAYER, weights_file(EVERY_KERNEL))
    assert about["heads"] == {
        "014_convolutional": {
            "anchors": [[5.5, 6], [1, 2]],
            "scale_x_y": 1.05,
            "new_coords": False,
        },
        "021_convolutional": {"anchors": [[7, 8]], "scale_x_y": 2, "new_coords": True},
    }
    assert about["preprocess"] == {"size": [16, 32], "scale": 255, "resize": "stretch"}
    assert (about["random_weights"], about["notes"]) == (False, [])
    assert shapes(tmp_path) == {
        "000_net": [1, 3, 16, 32],
        "014_convolutional": [1, 14, 4, 8],
        "021_convolutional": [1, 7, 4, 8],
    }
    assert onnx.load(tmp_path / "darknet.onnx").graph.node[-1].op_type == "Sigmoid"


def test_letterbox_and_another_suppression(tmp_path):
    about = export_darknet(tmp_path, f"{NET}letter_box=1\n{HEAD}nms_kind=diounms")
    assert (about["preprocess"]["resize"], about["preprocess"]["pad"]) == ("letterbox", 128)
    assert "diounms" in about["notes"][0]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"size": 8, "batch": 3}, [3, 3, 8, 8]),
        ({"size": [8, 12]}, [1, 3, 8, 12]),
        ({"shapes": {"000_net": [2, 3, 12, 8]}}, [2, 3, 12, 8]),
    ],
)
def test_the_config_overrides_the_size(tmp_path, settings, expected):
    about = export_darknet(tmp_path, EVERY_LAYER, **settings)
    assert (shapes(tmp_path)["000_net"], about["preprocess"]["size"]) == (expected, expected[2:])


def test_a_size_must_divide_by_the_stride(tmp_path):
    with pytest.raises(Failed, match="the size 16×18 does not divide by 4"):
        export_darknet(tmp_path, EVERY_LAYER, size=[16, 18])


def test_convolutions_keep_their_sections_names(tmp_path):
    export_darknet(tmp_path, EVERY_LAYER)
    onnx_cases.run_shared_stages(tmp_path / "darknet.onnx", tmp_path)
    with (tmp_path / "ops.csv").open() as file:
        names = [row["node"] for row in csv.DictReader(file) if row["op"] == "Conv"]
    assert names == [f"{number:03}_convolutional" for number in (1, 2, 5, 11, 14, 20, 21)]


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + EVERY_LAYER.replace("\n", "\r\n"),
        "# größe\n; old\n" + EVERY_LAYER.replace("\n", " # size=9\n\n").replace("=", "\t= "),
        ("# größe\n" + EVERY_LAYER).encode("latin-1"),
        EVERY_LAYER.replace("size=13", "size=13\nsize=3\nstride_x=1\nantialiasing=0\npadding="),
    ],
    ids=["windows", "comments", "latin-1", "idle-options"],
)
def test_a_cfg_reads_the_same_however_it_is_saved(tmp_path, saved):
    clean, other = tmp_path / "clean", tmp_path / "other"
    about, about_other = export_darknet(clean, EVERY_LAYER), export_darknet(other, saved)
    assert about.pop("sha256") != about_other.pop("sha256")
    assert about == about_other
    for name in ("darknet.onnx", "source/model.cfg", "source/model.weights"):
        assert (clean / name).read_bytes() == (other / name).read_bytes()


@pytest.mark.parametrize("activation", ["mish", "leaky", "swish"])
def test_random_weights_keep_a_deep_network_in_range(tmp_path, activation):
    layer = conv(32, 3, activation, pad=1, batch_normalize=1)
    stage = (
        (layer * 2 + "[shortcut]\nfrom=-3\n") * 8 + layer * 5 + "[route]\nlayers=-1,-4\n" + layer
    )
    assert export_darknet(tmp_path, NET + layer + stage * 5 + HEAD)["random_weights"]
    model = onnx.load(tmp_path / "darknet.onnx")
    inner = [node.output[0] for node in model.graph.node[:-1] if node.op_type == "Conv"]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in inner)
    sizes = [np.sqrt(np.mean(each**2)) for each in open_plain(model)(images(1, 3, 16, 32)).values()]
    assert len(sizes) == 112
    assert 0.1 < min(sizes) < max(sizes) < 10


@pytest.mark.parametrize(
    ("layers", "kind", "message"),
    [
        ("[reorg]\n", Unsupported, "line 5: [reorg] is not supported"),
        (conv(3, activation="selu"), Unsupported, "line 8: activation=selu is not supported"),
        (conv(3, dilation=2), Unsupported, "line 6: dilation=2 is not supported"),
        (conv(3, share_index=0), Unsupported, "line 6: share_index=0"),
        (conv(3, stride=2, stride_x=1), Unsupported, "line 7: stride_x=1"),
        ("[maxpool]\nmaxpool_depth=1\n", Unsupported, "line 6: maxpool_depth=1"),
        ("[upsample]\nscale=.5\n", Unsupported, "line 6: scale=.5"),
        ("[dropout]\n[shortcut]\nfrom=0\nweights_type=per_feature\n", Unsupported, "line 8: wei"),
        ("[dropout]\n[shortcut]\nfrom=0,0\n", Unsupported, "line 7: from=0,0"),
        ("[dropout]\n[route]\nlayers=0,0\ngroups=3\n", Unsupported, "line 8: groups=3 is not"),
        (HEAD + "[dropout]\n", Unsupported, "line 14: [dropout] reads a yolo layer"),
        (conv(10**9), Unsupported, "bytes of weights; the limit is 2,000,000,000"),
        (conv("many"), Failed, "line 6: filters=many must be a whole number"),
        (conv(3, stride=0), Failed, "line 6: stride=0 must be at least 1"),
        (conv(4, groups=2), Failed, "line 6: groups=2 must divide both the 3 channels"),
        (conv(3, 17), Failed, "line 5: [convolutional] is larger than its 16×32 input"),
        ("[maxpool]\nsize=2\npadding=4\n", Failed, "line 7: padding=4 leaves windows"),
        ("[route]\n", Failed, "line 5: [route] needs `layers`"),
        ("[dropout]\n[route]\nlayers=-2\n", Failed, "line 7: layers=-2 must name some of the 1"),
        ("[dropout]\n[route]\nlayers=1\n", Failed, "line 7: layers=1 must name"),
        ("[dropout]\n[route]\nlayers=0\ngroups=2\n", Failed, "line 8: groups=2 must divide"),
        ("[dropout]\n[route]\nlayers=0\ngroup_id=1\n", Failed, "line 8: group_id=1 must be less"),
        ("[dropout]\n[upsample]\n[shortcut]\nfrom=0\n", Failed, "sizes 32×64 and 16×32"),
        (conv(8) + YOLO, Failed, "2 classes needs 7 channels, but 001_convolutional has 8"),
        (HEAD.replace("mask=1", "mask=2"), Failed, "line 12: mask=2 must choose among anchors 0"),
        (HEAD.replace(",5,6", ""), Failed, "line 11: anchors=3,4 has 2 numbers, but num=2 needs 4"),
        (HEAD.replace("5,6", "5,nan"), Failed, "must be positive numbers"),
        (conv(6) + YOLO.replace("s=2", "s=1") + "[route]\nlayers=0\n", Failed, "classes=2 differs"),
        ("filters 3\n", Failed, "line 5: 'filters3' is not a [section] or a key=value"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) and "\n" not in value else "",
)
def test_layers_that_are_refused(tmp_path, layers, kind, message):
    with pytest.raises(Failed, match=re.escape(message)) as caught:
        export_darknet(tmp_path, NET + layers + HEAD)
    assert caught.type is kind


@pytest.mark.parametrize(
    ("cfg", "message"),
    [
        ("", "does not start with [net]"),
        ("[metadata]\nname=x", "does not start with [net]"),
        (weights_file(EVERY_KERNEL), "is not the [net] of a cfg"),
        (NET + conv(3), "is no detector"),
    ],
    ids=["empty", "other-cfg", "binary", "no-yolo"],
)
def test_files_that_are_no_detector(tmp_path, cfg, message):
    with pytest.raises(Failed, match=re.escape(message)):
        export_darknet(tmp_path, cfg)


def test_weights_that_do_not_fit(tmp_path):
    whole = weights_file(EVERY_KERNEL)
    for wrong in (whole[:-4], whole + bytes(4)):
        with pytest.raises(Failed, match=f"has {len(wrong):,} bytes, but .* need {len(whole):,}$"):
            export_darknet(tmp_path, EVERY_LAYER, wrong)
    with pytest.raises(Failed, match="has 0 bytes"):
        export_darknet(tmp_path, EVERY_LAYER, b"")
    with pytest.raises(Failed, match="021_convolutional that are NaN"):
        export_darknet(tmp_path, EVERY_LAYER, whole[:-4] + struct.pack("<f", np.nan))
    negative = whole[:116] + struct.pack("<f", -1) + whole[120:]
    with pytest.raises(Failed, match="negative variances in 001_convolutional"):
        export_darknet(tmp_path, EVERY_LAYER, negative)
