import tracemalloc

import numpy as np
import pytest
from PIL import Image

from edgebench.agent.feeds import Feeds
from edgebench.agent.pipeline.steps import Pipeline
from edgebench.datasets import shards
from edgebench.errors import Failed
from edgebench.files import read_json, write_json
from edgebench.stages.requests import PrepareRequest
from support.datasets import indexed
from support.tasks import ground_truth


@pytest.fixture
def prepared(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("images", "calibration", "inputs"):
        (tmp_path / folder).mkdir()

    def build(pictures, shape, dtype="float32", steps=None, **preprocess):
        for number, picture in enumerate(pictures):
            Image.fromarray(picture).save(tmp_path / f"images/{number:03}.tif")
        Image.new("RGB", (1, 1)).save(tmp_path / "calibration/0.png")
        listing = indexed(tmp_path, images="images", calibration="calibration")
        listing["test"].sort(key=lambda entry: entry["file"])
        tensor = {"shape": shape, "dtype": dtype}
        if steps:
            tensor["quantization"] = {"scale": steps[0], "zero_point": steps[1]}
        files = {
            "listing": listing,
            "interface": {
                "inputs": {"x": tensor},
                "outputs": {},
                "batch": shape[0],
                "quantized": False,
            },
            "source.json": {"preprocess": {}, "random_weights": False},
        }
        for name, content in files.items():
            write_json(tmp_path / name, content)
        paths = {name: tmp_path / name for name in ("interface", "inputs", "listing")}
        PrepareRequest(**paths, source=tmp_path, preprocess=preprocess).run()
        return Feeds(tmp_path / "inputs/test")

    return build


def flat(colour, height=4, width=4):
    return np.full((height, width, 3), colour, np.uint8)


def first(feeds):
    return next(feeds.batches())["x"]


def test_a_pixel_is_reordered_scaled_centred_and_divided(prepared):
    settings = {"channels": "bgr", "scale": 10, "mean": [1, 0, 0], "std": [1, 2, 4]}
    tensor = first(prepared([flat((10, 20, 50))], [1, 3, 2, 2], **settings))
    assert (tensor.dtype, tensor[0, :, 0, 0].tolist()) == (np.float32, [4, 1, 0.25])


def test_one_channel_is_grey_and_16_bits_are_scaled_not_clipped(prepared):
    tensor = first(prepared([np.full((4, 4), 0x8000, np.uint16)], [1, 2, 2, 1]))
    assert tensor.tolist() == np.full((1, 2, 2, 1), 128).tolist()


def test_center_crop_keeps_the_aspect_and_the_middle(prepared):
    columns = np.tile(np.arange(16, dtype=np.uint8)[None, :, None], (8, 1, 3))
    tensor = first(prepared([columns], [1, 4, 4, 3], resize="center_crop", crop=0.5))
    assert tensor[0, 0, :, 0].tolist() == [6, 7, 8, 9]


@pytest.mark.parametrize(
    ("anchor", "rows"), [("center", [114, 9, 9, 114]), ("top_left", [9, 9, 114, 114])]
)
def test_letterbox_pads(prepared, anchor, rows):
    tensor = first(
        prepared([flat(9, 4, 8)], [1, 4, 4, 3], resize="letterbox", pad=114, anchor=anchor)
    )
    assert tensor[0, :, 0, 0].tolist() == rows


@pytest.mark.parametrize(
    ("dtype", "steps", "settings", "expected"),
    [
        ("uint8", (1 / 127, 128), {}, [0, 100, 255]),
        ("int8", (1 / 255, -128), {}, [-128, -28, 127]),
        ("int8", (1 / 255, -128), {"scale": 255}, [-128, -28, 127]),
        ("int8", (0.02, -14), {"scale": 255, "mean": 0.5, "std": 0.25}, [-114, -36, 86]),
        ("uint8", (0.003, 0), {"scale": 255}, [0, 131, 255]),
    ],
)
def test_a_quantized_input_gets_its_own_scale_and_zero_point(
    prepared, dtype, steps, settings, expected
):
    tensor = first(prepared([flat((0, 100, 255))], [1, 2, 2, 3], dtype, steps, **settings))
    assert (tensor.dtype, tensor[0, 0, 0].tolist()) == (dtype, expected)


def test_batches_cross_shards_and_a_short_one_is_filled(prepared, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_BYTES", 2 * 2 * 2 * 3)
    feeds = prepared([flat(value) for value in range(7)], [3, 2, 2, 3])

    def values(limit):
        return [batch["x"][:, 0, 0, 0].tolist() for batch in feeds.batches(limit)]

    assert values(None) == values(99) == [[0, 1, 2], [3, 4, 5], [6, 6, 6]]
    assert values(4) == [[0, 1, 2], [3, 3, 3]], "a prefix never reaches past its size"


def test_a_data_set_is_never_whole_in_memory(prepared, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_BYTES", 500_000)
    tracemalloc.start()
    feeds = prepared([flat(value) for value in range(200)], [1, 224, 224, 3])
    assert sum(1 for _ in feeds.batches()) == 200
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * 224 * 224 * 3 / 3


@pytest.mark.parametrize(
    ("shape", "settings", "message"),
    [
        ([1, 3, 8, 8], {"dtype": "uint8", "scale": 255}, "takes uint8 for 0 to 255, but"),
        ([1, 3, 8, 8], {"dtype": "int8"}, "values from 0 to 255 that it cannot hold"),
        ([1, 3, 8, 8], {"dtype": "uint8", "steps": (1 / 127, 128), "scale": 1}, "for -1.01 to 1,"),
        ([1, 3, 8, 8], {"dtype": "int8", "steps": (1, -128), "scale": 255}, "from 0 to 1 that"),
        ([1, 10], {}, "not clearly an image"),
        ([1, 3, 8, 3], {}, "set or correct preprocess.layout"),
        ([1, 3, 8, 8], {"mean": [1, 2]}, "preprocess.mean has 2 values for 3 channels"),
        (
            [1, 3, 8, 8],
            {"crop": 0.9},
            "preprocess.crop has no effect without `resize: center_crop`",
        ),
    ],
)
def test_preprocessing_that_cannot_apply_is_refused(prepared, shape, settings, message):
    with pytest.raises(Failed, match=message):
        prepared([flat(0)], shape, **settings)


def test_without_a_data_set_a_deployment_keeps_the_names_and_a_misfit_is_told(tmp_path):
    image = {"shape": [1, 3, 4, 4], "dtype": "float32"}
    scores = {"shape": [1, 2], "dtype": "float32", "sigmoid": False}
    model = {"inputs": {"x": image}, "outputs": {"y": scores}, "batch": 1}
    found = ground_truth(tmp_path, model, classes=["cat", "dog"], preprocess={"mean": [1, 2]})
    assert found.description["class_names"] == ["cat", "dog"]
    assert "geometry" not in found.description
    assert "preprocess.mean has 2 values for 3 channels" in found.notes[0]


@pytest.mark.parametrize(
    ("stored", "fed"), [([1, 200], [1, 200]), ([0.2, 0.4, 1.02], [51, 102, 255])]
)
def test_float_images_share_one_scale_also_when_deployed(prepared, tmp_path, stored, fed):
    feeds = prepared([np.full((4, 4), value, np.float32) for value in stored], [1, 4, 4, 3])
    assert [batch["x"].max() for batch in feeds.batches()] == fed
    found = ground_truth(tmp_path, read_json(tmp_path / "interface"), tmp_path / "listing")
    assert Pipeline(found.folder).read(tmp_path / "images/000.tif").getpixel((0, 0))[0] == fed[0]


@pytest.mark.parametrize(("quantized", "tested"), [(False, 8), (True, 10)])
def test_a_quantized_model_is_tested_on_every_sample(tmp_path, quantized, tested):
    np.savez(tmp_path / "x.npz", x=np.arange(10.0), labels=np.arange(10) % 2)
    indexed(tmp_path, arrays=tmp_path / "x.npz")
    tensor = {"shape": [1, 1], "dtype": "float32", "sigmoid": True}
    model = {"inputs": {"x": tensor}, "outputs": {"y": tensor}, "batch": 1, "quantized": quantized}
    found = ground_truth(tmp_path, model, tmp_path / "index.json")
    files = {"interface": tmp_path / "interface.json", "listing": tmp_path / "index.json"}
    PrepareRequest(**files, source=tmp_path, inputs=tmp_path, preprocess={}).run()
    values = [batch["x"].item() for batch in Feeds(tmp_path / "test").batches()]
    assert len(set(values)) == tested
    assert list(found.labels()) == [value % 2 for value in values]
