"""Detection, and a classifier of arrays, from the files to the report."""

import numpy as np
import pytest
from onnx import helper
from PIL import Image

from support import networks, squares
from support.deployed import run_deployed
from support.records import check_records
from support.studies import StudyFolder

RESCORED = {"ground_truth", "reference", "statistics", "run", "quality", "evaluate"}
INT8 = "table/onnxruntime/int8/local"
LETTERBOX = {"resize": "letterbox", "scale": 255}


def write_sensor_model_and_data(folder):
    """The class is whether the first channel's sum exceeds the offset. A fifth is mislabelled."""
    generator = np.random.default_rng(0)
    signal, offset = generator.normal(size=(50, 2, 6)), generator.normal(size=(50, 1))
    labels = (signal[:, 0].sum(axis=1) > offset[:, 0]) ^ (np.arange(50) < 10)
    np.savez(folder / "test.npz", offset=offset, signal=signal, labels=labels.astype(int))
    np.savez(folder / "pool.npz", offset=offset + 1, signal=signal)
    nodes = [
        helper.make_node("Conv", ["signal", "w"], ["sum"]),
        helper.make_node("Flatten", ["sum"], ["flat"]),
        helper.make_node("Sub", ["flat", "offset"], ["logit"]),
        helper.make_node("Sigmoid", ["logit"], ["p"]),
    ]
    weights = {"w": np.float32([[[1] * 6, [0] * 6]])}
    shapes = {"signal": ["N", 2, 6], "offset": ["N", 1]}, {"p": ["N", 1]}
    networks.save(networks.model(nodes, *shapes, weights), folder / "sensor.onnx")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    study = StudyFolder(tmp_path_factory.mktemp("tasks"))
    squares.write_pictures(study.folder, 20)
    write_sensor_model_and_data(study.folder)
    networks.save(squares.table_detector(), study.folder / "table.onnx")
    networks.save(squares.detector_with_nms(), study.folder / "nms.onnx")
    pictures = {"task": "detection", "images": "pictures"}
    table = {"source": "table.onnx", "dataset": "coco", "decode": "yolov5", "preprocess": LETTERBOX}
    study.config |= {
        "datasets": {
            "coco": pictures | {"labels": "instances.json"},
            "yolo": pictures | {"labels": "labels", "classes": squares.NAMES},
            "sensor": {"arrays": "test.npz", "calibration": "pool.npz"},
        },
        "models": {
            "table": table | {"batch": 3},
            "nms": table | {"source": "nms.onnx", "dataset": "yolo", "decode": "boxes"},
            "sensor": {"source": "sensor.onnx", "dataset": "sensor", "batch": 4},
        },
        "precisions": ["fp32", "int8"],
        "exclude": [{"model": "sensor", "precision": "int8"}],
    }
    study.before_compiling = study.rebuilt_by("results/table/preview.png")
    study.before_timing = study.rebuilt_by(f"results/{INT8}/quality.json")
    study.run("results/summary.csv", "results/table/deploy/local", "results/sensor/deploy/local")
    return study


def stages_of(jobs):
    return {job.partition("/")[0] for job in jobs}


def row_of(study, model, precision="fp32"):
    return study.json(f"{model}/onnxruntime/{precision}/local/metrics.json")


@pytest.mark.parametrize("model", ["table", "nms"])
@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_letterboxed_squares_are_all_found_where_they_are(finished, model, precision):
    row = row_of(finished, model, precision)
    assert (row["status"], row["metric"], row["samples"]) == ("ok", "map", 16), row["reason"]
    assert [row[key] for key in ("quality", "ap50", "ap75")] == pytest.approx([1, 1, 1])
    assert row["quality_delta"] == pytest.approx(0)
    assert (row["verdict"], row["agreement"]) == ("shown", 1) or precision == "int8"
    assert row["detail"]["class_names"] == squares.NAMES
    assert not {"output_mismatch", "suspect_reference"} & set(row["findings"].split(";"))


def test_every_tasks_files_are_the_typed_records(finished):
    check_records(finished.results)


def test_the_drawn_boxes_lie_on_the_labelled_ones(finished):
    examples = row_of(finished, "table")["detail"]["figures"]["examples"]
    assert sum(len(example["truth"]) for example in examples) > 3
    for example in examples:
        assert sorted(box[:5] for box in example["variant"]) == sorted(example["truth"])
        assert (finished.folder / example["picture"]).exists()


def test_the_deployed_detector_finds_the_labelled_boxes(finished):
    image = finished.json("_work/datasets/coco/index.json")["test"][0]["file"]
    truth = row_of(finished, "table")["detail"]["figures"]["examples"][0]["truth"]
    (line,) = run_deployed(finished.results / "table/deploy/local", finished.folder / image)
    found = [
        [*(np.round(each["box"]) / [128, 96, 128, 96]), each["class"]] for each in line["answer"]
    ]
    assert truth and np.allclose(sorted(found), sorted(truth), atol=1e-3)


def test_a_model_of_arrays_is_deployed_for_arrays(finished, tmp_path):
    np.savez(tmp_path / "in.npz", signal=np.zeros((4, 2, 6), "f"), offset=np.zeros((4, 1), "f"))
    run_deployed(
        finished.results / "sensor/deploy/local", tmp_path / "in.npz", tmp_path / "out.npz"
    )
    assert np.load(tmp_path / "out.npz")["p"].tolist() == [[0.5]] * 4


def test_arrays_feed_inputs_by_name_and_a_sigmoid_is_two_classes(finished):
    row = row_of(finished, "sensor")
    assert (row["samples"], row["quality"], row["top5"]) == (50, 0.8, None), row["reason"]


def test_the_preview_needs_nothing_compiled(finished):
    assert stages_of(finished.before_compiling) == {
        *("index", "export", "simplify", "ground_truth", "prepare"),
        *("reference", "statistics", "preview"),
    }
    assert np.asarray(Image.open(finished.results / "table/preview.png")).std() > 10


def test_quality_json_needs_no_timing_and_is_the_rows(finished):
    assert stages_of(finished.before_timing) == {
        "calibrate",
        "quantize",
        "compile",
        "run",
        "quality",
    }
    quality, row = finished.json(f"{INT8}/quality.json"), row_of(finished, "table", "int8")
    columns = quality.keys() & row.keys()
    assert {"quality", "delta_low", "verdict", "samples", "sqnr_db", "ap50"} <= columns
    assert all(quality[column] == row[column] for column in columns)


def test_a_new_decoder_repeats_no_build_and_no_timing(finished):
    def rebuilt_with(shift):
        (finished.folder / "own.py").write_text(squares.DECODER.format(shift=shift))
        stages = stages_of(finished.rebuilt_by(f"results/{INT8}/metrics.json"))
        return stages, row_of(finished, "table", "int8")

    finished.config["models"]["table"]["decode"] = "own.py:decode"
    stages, row = rebuilt_with("unknown")
    assert (stages, row["status"]) == (RESCORED, "failed")
    assert "own.py:decode raised NameError" in row["reason"]
    stages, row = rebuilt_with("1")
    assert (stages, row["ap50"], row["ap75"] < 0.5) == (RESCORED, 1, True), row["reason"]
