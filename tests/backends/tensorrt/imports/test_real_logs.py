"""trtexec's files from real boards."""

import codecs
import json
import re

import pytest

from edgebench.api.row import COLUMNS
from edgebench.backends.tensorrt.imports.findings import compare
from edgebench.errors import Failed
from edgebench.graph.simplify import simplify
from edgebench.sources.darknet.export import export
from support.engines import ANY_SHAPE

YOLO = "7.1-xavier-yolov3tiny-dumpprofile.log"
NO_LATENCY = "its files have no latency"
# Each file's key in an entry, and its latency or why it has none.
EVERY_FILE = {
    "10.16-h100-dumpprofile.log": ("log", 0.0833),
    "10.16-h100-fp32.log": ("log", 0.0440674),
    "10.16-h100-layerinfo.json": ("layer_info", NO_LATENCY),
    "10.16-verbose-no-transfers.log": ("log", 0.0388184),
    "10.3-orin-build-failed.log": ("log", "a run that failed: "),
    "10.3-resnet50-fp16-summary.log": ("log", 3.14062),
    "7.1-nano-fp16-not-applied.log": ("log", 0.319336),
    "7.1-nano-fp16.log": ("log", 0.371094),
    "7.1-nano-fp32-a.log": ("log", 0.31958),
    "7.1-nano-fp32-b.log": ("log", 0.306641),
    "7.1-resnet50-int8-output.json": ("profile", "not what trtexec's --exportProfile writes"),
    "7.1-resnet50-int8-times.json": ("times", 3.098),
    "7.1-resnet50-int8.log": ("log", 3.09796),
    "7.1-xavier-dla-profile.json": ("profile", 3.6195),
    YOLO: ("log", 15.07),
    "8.2-nano-fp32.log": ("log", 90.3035),
    "8.5-orin-dla-gemm-placement.log": ("log", NO_LATENCY),
    "8.5-xavier-dla-failed-stdout-only.log": ("log", "failed: its errors went to stderr"),
    "8.x-a100-qat-layerinfo.json": ("layer_info", NO_LATENCY),
    "8.x-a100-qat-profile.json": ("profile", 1.09568),
    "8.x-a100-qat-times.json": ("times", 0.88268),
    "8.x-orin-dla-fallback.log": ("log", NO_LATENCY),
    "dla-fallback-warnings.log": ("log", NO_LATENCY),
    "names-only-layerinfo.json": ("layer_info", NO_LATENCY),
}


@pytest.fixture
def real(shared_data):
    return lambda name: shared_data / f"vendor-logs/trtexec-{name}"


@pytest.fixture
def nano(real, imported):
    def row(name, precision, **entry):
        return imported(name, log=real(f"7.1-nano-{name}.log"), precision=precision, **entry)

    return row


def evidence(row):
    return {finding["code"]: finding["evidence"] for finding in row["detail"]["findings"]}


@pytest.mark.parametrize("name", EVERY_FILE)
def test_a_file_gives_its_latency_or_the_reason_for_none(real, imported, name):
    key, expected = EVERY_FILE[name]
    if isinstance(expected, str):
        with pytest.raises(Failed, match=expected):
            imported(**{key: real(name)})
        return
    row = imported(**{key: real(name)})
    assert row["latency_ms"] == pytest.approx(expected, rel=2e-3)
    assert list(row)[: len(COLUMNS)] == COLUMNS
    assert (row["imported"], row["model"], row["device"]) == ("log", "log", "imported")


@pytest.fixture(scope="module")
def yolo(shared_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("yolo")
    exported = folder / "exported.onnx"
    export(exported, folder, shared_data / "models/yolov3-tiny.cfg", ANY_SHAPE, random=True)
    outputs = (folder / name for name in ("simplified.onnx", "ops.csv", "interface.json"))
    simplify(exported, *outputs, ANY_SHAPE)
    return folder


def test_under_other_names_the_convolutions_are_found_by_their_numbers(
    yolo, real, imported, tmp_path
):
    def macs(log):
        layers = imported(graph=yolo, log=log, batch=16)["detail"]["layers"]
        return [each["macs"] or 0 for each in layers["rows"]], layers["notes"][0]

    renamed = tmp_path / "renamed.log"
    renamed.write_text(re.sub(r"\b0(\d\d)_", r"layer\1_", real(YOLO).read_text()))
    (by_name, _), (by_order, note) = macs(real(YOLO)), macs(renamed)
    assert by_order == by_name
    assert "convolutions (13 in both) were matched by the order of the numbers" in note


def test_yolov3_tiny_on_a_xavier_has_tops_for_every_convolution(yolo, real, imported):
    row = imported(graph=yolo, log=real(YOLO), batch=16)
    layers = row["detail"]["layers"]
    tops = {each["layer"]: each["gops"] / 1000 for each in layers["rows"] if each["gops"]}
    assert len(tops) == 13
    assert (round(min(tops.values()), 1), round(max(tops.values()))) == (0.8, 19)
    # It ran before 015 and 016, which the graph has first: 256 channels to 128, at 13 by 13.
    assert tops["019_convolutional"] == pytest.approx(2 * 16 * 256 * 128 * 169 / (5.48 / 196) / 1e9)
    assert row["gops"] == pytest.approx(16 * 5.565 / 15.07e-3, rel=1e-3)
    assert layers["attributed_macs"] == 1
    assert "by name" in layers["notes"][0]
    assert [each["op"] for each in row["table"]].count("Reformat") == 8
    assert (row["precision"], row["precision_share"], row["findings"]) == ("int8", None, "")


def test_a_profile_tells_why_a_misspelt_model_gives_no_macs(real, imported):
    note = "There are no MACs, because yolo3 is not one of `models`."
    assert note in imported(log=real(YOLO), model="yolo3")["detail"]["notes"]


def test_a_missing_flag_is_found(nano):
    forgotten = nano("fp16-not-applied", "fp16")
    assert "lacks --fp16" in evidence(forgotten)["precision_not_applied"]
    assert "precision_not_applied" not in evidence(nano("fp32-a", "fp32"))
    assert "precision_not_applied" not in evidence(nano("fp16", "fp16"))
    assert "allowed FP16 and FP32" in evidence(nano("fp16", "fp32"))["precision_not_applied"]
    assert (forgotten["table"], forgotten["detail"]["layers"]) == ([], None)


def test_fp16_on_a_tiny_network_is_bound_by_launches_and_gains_nothing(nano):
    names = {"fp32-a": "fp32", "fp16": "fp16", "fp32-b": "fp32"}
    rows = compare([nano(*each, model="mnist", device="nano") for each in names.items()])
    assert rows[1]["findings"] == "launch_bound;no_speedup"
    assert evidence(rows[1])["no_speedup"].endswith("0.83× the speed of the FP32 import fp32-b.")
    assert [row["findings"] for row in rows[::2]] == ["launch_bound"] * 2


@pytest.mark.parametrize(
    ("fp16", "fp32", "ending"),
    [
        ({"model": "m"}, {"model": "m"}, "if both logs are of one device."),
        ({"device": "d"}, {"device": "d"}, "fp32-b."),  # the commands name one file
        ({}, {}, "if both logs are of one device."),  # version 7 does not name its GPU
        ({"model": "m"}, {"model": "n"}, None),
        ({"model": "m", "device": "d"}, {"model": "m", "device": "e"}, None),
        ({"model": "m", "batch": 1}, {"model": "m", "batch": 2}, None),
    ],
)
def test_only_logs_of_one_network_and_device_are_compared(nano, fp16, fp32, ending):
    row, _ = compare([nano("fp16", "fp16", **fp16), nano("fp32-b", "fp32", **fp32)])
    found = evidence(row).get("no_speedup")
    assert found.endswith(ending) if ending else found is None


@pytest.mark.parametrize("key", ["gpu", "network"])
def test_logs_that_name_other_gpus_or_files_are_not_compared(nano, key):
    rows = [nano("fp16", "fp16"), nano("fp32-b", "fp32")]
    for row in rows:
        row["detail"]["imported"][key] = row["imported"]
    assert "no_speedup" not in compare(rows)[0]["findings"]


def test_a_faster_precision_has_no_finding(nano):
    fp16, fp32 = nano("fp16", "fp16", model="m"), nano("fp32-b", "fp32", model="m")
    assert "no_speedup" not in compare([fp16 | {"latency_ms": 0.2}, fp32])[0]["findings"]


def test_waiting_for_the_profiler_is_not_taken_for_slow_launches(real, imported):
    row = imported(log=real("7.1-resnet50-int8.log"), times=real("7.1-resnet50-int8-times.json"))
    assert row["findings"] == ""
    assert "timed under the profiler" in row["detail"]["notes"][0]


@pytest.mark.parametrize("name", ["7.1-resnet50-int8.log", "10.16-h100-fp32.log"])
def test_a_batch_that_the_log_contradicts_fails(real, imported, name):
    assert imported(log=real(name))["batch"] == 1
    with pytest.raises(Failed, match="`batch` is 16, but the log is of a run at batch 1"):
        imported(log=real(name), batch=16)


def test_layer_information_tells_each_precision(real, imported):
    files = {"profile": "8.x-a100-qat-profile.json", "layer_info": "8.x-a100-qat-layerinfo.json"}
    files = {key: real(name) for key, name in files.items()}
    row = imported(precision="int8", **files)
    slowest = row["table"][0]
    assert (slowest["op"], slowest["precision"]) == ("CaskConvolution", "int8")
    assert row["findings"] == ""
    misdeclared = imported(precision="fp16", **files)
    assert evidence(misdeclared)["precision_not_applied"].startswith("0 of 21 convolutions")


def test_layer_information_of_another_engine_fails(real, imported):
    log, other = real("10.16-h100-dumpprofile.log"), real("10.16-h100-layerinfo.json")
    with pytest.raises(Failed, match="of another engine"):
        imported(log=log, layer_info=other)


def test_the_wait_for_the_dla_counts_in_its_subgraph(real, imported):
    row = imported(profile=real("7.1-xavier-dla-profile.json"))
    assert [each["placement"] for each in row["table"]] == ["DLA", "GPU", "GPU"]
    assert float(row["table"][0]["share"]) > 0.95
    assert evidence(row) == {"fallback": "1 layer left the DLA: prob."}


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("[I] ", "\x1b[32m[I]\x1b[0m ").encode(),
        lambda text: f"$ trtexec --dumpProfile\n{text.rpartition('&&&&')[0]}".encode(),
    ],
    ids=["powershell", "bom", "colours", "excerpt"],
)
def test_a_log_reads_the_same_however_it_was_saved(real, imported, tmp_path, saved):
    (tmp_path / "saved.log").write_bytes(saved(real(YOLO).read_text()))
    assert imported(log=tmp_path / "saved.log")["table"] == imported(log=real(YOLO))["table"]


def test_a_run_without_copies_has_no_time_for_them_and_says_so(real, imported):
    row = imported(log=real("10.16-verbose-no-transfers.log"))
    assert (row["copy_ms"], set(row["detail"]["parts"])) == (None, {"compute_ms", "enqueue_ms"})
    assert "leaves out the copies" in row["detail"]["notes"][0]
    assert row["throughput"] == pytest.approx(4 * 24896.9)


def test_the_throughput_is_the_one_that_trtexec_measured(real, imported):
    assert imported(log=real("10.16-h100-fp32.log"))["throughput"] == pytest.approx(15374.3)
    of_times = imported(times=real("7.1-resnet50-int8-times.json"), batch=1)
    assert of_times["throughput"] == pytest.approx(318.785, rel=2e-3)  # as in that run's log


def test_a_subgraph_is_on_the_gpu_where_that_has_no_dla(real, imported, tmp_path):
    layers = [{"count": 1}, {"name": "{ForeignNode[a...b]}", "timeMs": 1, "averageMs": 1}]
    (profile := tmp_path / "profile.json").write_text(json.dumps(layers))
    on_h100 = real("10.16-verbose-no-transfers.log")
    (on_orin := tmp_path / "log").write_text(
        on_h100.read_text().replace("NVIDIA H100 PCIe", "Orin")
    )
    rows = [imported(log=log, profile=profile) for log in (on_h100, on_orin)]
    assert [row["table"][0]["placement"] for row in rows] == ["GPU", ""]
