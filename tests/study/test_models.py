"""What a model's entry means, and which combinations are refused before any job."""

import pytest

from edgebench.errors import ConfigError
from edgebench.study.config import loading
from edgebench.study.config.resolve import build_study

DATASETS = {
    "photos": {"images": "."},
    "boxes": {"task": "detection", "images": "."},
    "sound": {"arrays": "a.npz"},
    "mislabelled": {"arrays": "a.npz", "labels": "a.npz"},
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    for name in ("m.onnx", "M.H5", "m.tflite", "m.pt2", "m.cfg", "a.npz", "k.py", "saved_model.pb"):
        (tmp_path / name).touch()
    (tmp_path / "t.py").write_text("from torch import nn\n")
    monkeypatch.chdir(tmp_path)


def study_of(**content):
    return build_study(*loading.load(content, {}))


def model_of(**entry):
    return study_of(models={"m": {"source": "m.onnx"} | entry}, datasets=DATASETS).models["m"]


@pytest.mark.parametrize(
    ("entry", "format"),
    [
        ({"source": "M.H5"}, "keras"),
        ({"source": "."}, "savedmodel"),
        ({"source": "m.tflite"}, "tflite"),
        ({"source": "m.pt2"}, "pytorch"),
        ({"source": "m.cfg", "weights": "random"}, "darknet"),
        ({"source": "k.py:build"}, "keras"),
        ({"source": "t.py:build"}, "pytorch"),
        ({"source": "k.py:build", "framework": "pytorch"}, "pytorch"),
        ({"source": "hf://timm/resnet18.a1_in1k"}, "keras"),
        ({"source": "hf://timm/mobilenetv3_large_100.ra_in1k"}, "pytorch"),
        ({"source": "torchvision:resnet50"}, "pytorch"),
        ({"source": "http://localhost/m.onnx?download=1", "sha256": "a" * 64}, "onnx"),
    ],
)
def test_a_source_is_recognised(entry, format):
    assert model_of(**entry).source.formats[0] == format


def test_a_cfg_is_a_detector_with_the_contracts_defaults():
    model = model_of(source="m.cfg", weights="random", dataset="boxes", nms_iou=0.45)
    expected = {"decode": "darknet", "confidence": 0.001, "nms_iou": 0.45, "max_detections": 300}
    assert expected.items() <= model.task_settings.decoding.items()


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"source": "m.cfg"}, "needs `weights`"),
        ({"source": "http://localhost/m.onnx"}, "a URL needs `sha256`"),
        ({"sha256": "abc"}, "is not a SHA-256"),
        ({"weights": "a.npz"}, "models.m.weights: this has no effect"),
        ({"dataset": "boxes"}, "the model needs `decode`"),
        ({"dataset": "photos", "decode": "yolox"}, "needs `task: detection`"),
        ({"decode": "yolov9"}, "did you mean 'yolov8'"),
        ({"confidence": 0.2}, "models.m.confidence: this is for a detector"),
        ({"decode": "boxes", "nms_iou": 0.5}, "no effect with `decode: boxes`"),
        ({"decode": "yolox", "scores": "y"}, "this is for a classifier"),
        ({"decode": "gone.py:decode"}, "models.m.decode: there is no file"),
        ({"dataset": "sound", "preprocess": {"scale": 2}}, "fed as they are"),
        ({"dataset": "mislabelled"}, "save them in the .npz file"),
        ({"classes": ["yes", True]}, "unless they are quoted"),
        ({"preprocess": {"size": 100_000}}, "1 to 8192 pixels"),
        ({"preprocess": {"size": [8, 100_000]}}, "1 to 8192 pixels"),
    ],
)
def test_a_model_that_cannot_be_meant_is_refused(entry, message):
    with pytest.raises(ConfigError, match=message):
        model_of(**entry)


def test_the_number_of_variants_is_limited():
    def study(models):
        entries = {f"m{number}": {"source": "m.onnx"} for number in range(models)}
        return study_of(models=entries, devices=dict.fromkeys("abcdefghij"), precisions=["int8"])

    assert len(study(200).variants) == 2000
    with pytest.raises(ConfigError, match="may have 2,000 variants"):
        study(201)


def test_one_file_on_the_command_line_may_have_its_weights():
    study = build_study(*loading.load(None, {"model": "m.cfg", "weights": "random"}))
    assert study.models["m"].source.settings == {"random": True}
