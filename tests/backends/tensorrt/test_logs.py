"""The parsers against real output, and against what real output turns into."""

import csv
import json
import math
import random
from decimal import Decimal
from statistics import fmean

import pytest

from edgebench.backends.tensorrt.logs.console import read_console
from edgebench.backends.tensorrt.logs.exports import (
    read_layers,
    read_profile,
    read_times,
)
from edgebench.backends.tensorrt.logs.placement import Entry, read_placement
from edgebench.backends.tensorrt.scales import write_cache
from edgebench.errors import Failed
from support.engines import read_cache

WARM_UP_MS = 200
PASSED = "&&&& PASSED TensorRT.trtexec # trtexec\n"
EXCERPTS = ("-placement.log", "-fallback.log", "-warnings.log")


def read_all_times(file):
    return read_times(file, 0)


def console(file):
    return read_console(file, excerpt=file.name.endswith(EXCERPTS))


def placement(file):
    return read_placement(file, excerpt=file.name.endswith(EXCERPTS))


def mean_ms(profile):
    return {name: ms / profile.iterations for name, ms in profile.layers}


# The fields of EXPECTED.tsv that no row or table needs.
UNREAD = {
    *("first_error_code", "engine_build_s", "warmup_queries", "gpu_compute_mean_ms"),
    "layers_with_int8_weights",
}


# By the end of a file's name, how each field of EXPECTED.tsv is read.
FIELDS = {
    ".log": {
        "status": lambda f: {True: "PASSED", False: "FAILED"}[console(f).passed],
        "device": lambda f: console(f).device,
        "precision": lambda f: console(f).allowed_precision,
        "dla_core": lambda f: console(f).dla_core,
        "error_lines": lambda f: len(console(f).errors),
        "data_transfers": lambda f: {True: "enabled", False: "disabled"}[console(f).copies],
        "timed_queries": lambda f: console(f).timed_queries,
        "has_performance_summary": lambda f: json.dumps(console(f).summary is not None),
        "throughput_qps": lambda f: console(f).summary.throughput_qps,
        "gpu_compute_median_ms": lambda f: console(f).summary.compute.median_ms,
        "profile_iterations": lambda f: console(f).profile.iterations,
        "profile_layers": lambda f: len(console(f).profile.layers),
        "total_avg_ms": lambda f: sum(mean_ms(console(f).profile).values()),
        "slowest_layer": lambda f: max(console(f).profile.layers, key=lambda each: each[1])[0],
        "slowest_avg_ms": lambda f: max(mean_ms(console(f).profile).values()),
        "dla_entries": lambda f: len(placement(f).dla),
        "gpu_entries": lambda f: len(placement(f).gpu),
        "fallback_layers": lambda f: len(placement(f).fallbacks),
    },
    "-layerinfo.json": {
        "layers": lambda f: len(read_layers(f)),
        "first_layer": lambda f: read_layers(f)[0].name,
    },
    "-times.json": {
        "records": lambda f: len(read_all_times(f)),
        "first_computeMs": lambda f: read_all_times(f)[0].compute_ms,
        "first_startComputeMs": lambda f: read_all_times(f)[0].start_ms,
        "mean_computeMs_all_records": lambda f: fmean(x.compute_ms for x in read_all_times(f)),
        "warmup_records": lambda f: len(read_all_times(f)) - len(read_times(f, WARM_UP_MS)),
        "mean_computeMs_after_warmup": lambda f: fmean(
            x.compute_ms for x in read_times(f, WARM_UP_MS)
        ),
    },
    "-profile.json": {
        "count": lambda f: read_profile(f).iterations,
        "layers": lambda f: len(read_profile(f).layers),
        "max_averageMs": lambda f: max(mean_ms(read_profile(f)).values()),
        "sum_averageMs": lambda f: sum(mean_ms(read_profile(f)).values()),
    },
}
READERS = {
    ".log": [read_console, read_placement],
    "-layerinfo.json": [read_layers],
    "-times.json": [read_all_times],
    "-profile.json": [read_profile],
}


def kind_of(file):
    (kind,) = (end for end in READERS if file.name.endswith(end))
    return kind


@pytest.fixture
def logs(shared_data):
    return shared_data / "vendor-logs"


@pytest.fixture
def samples(logs):
    return sorted(set(logs.glob("trtexec-*")) - set(logs.glob("*-output.json")))


@pytest.fixture
def written(tmp_path):
    def write(content, name="file"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


def test_every_expected_value_is_read(logs, samples):
    with (logs / "EXPECTED.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    rows = [row for row in rows if logs / row["file"] in samples]
    assert {row["file"] for row in rows} == {file.name for file in samples} != set()
    for row in (row for row in rows if row["field"] not in UNREAD):
        file = logs / row["file"]
        value = FIELDS[kind_of(file)][row["field"]](file)
        if isinstance(value, float):
            expected = Decimal(row["value"])
            assert Decimal(value).quantize(expected) == expected, row
        else:
            assert str(value) == row["value"].removesuffix("(With GPU fallback)"), row


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\x1b[1;33m" + data.replace(b"\n", b"\x1b[0m\n\x1b[32m"),
        lambda data: data.decode().encode("utf-16"),
        lambda data: data.decode().encode("utf-8-sig"),
    ],
    ids=["crlf", "colour", "utf-16", "byte order mark"],
)
def test_a_terminal_or_an_editor_changes_nothing(samples, written, spoil):
    for file in samples:
        spoiled = written(spoil(file.read_bytes()), file.name)
        for read in [console, placement] if file.suffix == ".log" else READERS[kind_of(file)]:
            assert read(spoiled) == read(file), file.name


def test_invalid_utf_8_spoils_only_its_own_letters(logs, written):
    file = logs / "trtexec-8.2-nano-fp32.log"
    spoiled = written(file.read_bytes().replace(b"/pool/Conv", b"/p\xff\xfel/Conv"))
    assert read_console(spoiled) == read_console(file)
    assert Entry("/p\ufffd\ufffdl/Conv") in read_placement(spoiled).gpu


@pytest.mark.parametrize("read", [read for readers in READERS.values() for read in readers])
@pytest.mark.parametrize(
    "content",
    [
        *("", " \n", "bash: trtexec: command not found\n", random.Random(0).randbytes(500)),
        *("[]", "{}", "null", "[{}]", "[1, 2]", '{"Layers": []}', '{"Layers": [{}]}'),
        *('{"Layers": "abc"}', '[{"count": 3}]', "TRT-8600-EntropyCalibration2\n"),
    ],
    ids=lambda content: repr(content[:12]),
)
def test_an_empty_or_unknown_file_is_an_error_that_names_it(written, read, content):
    with pytest.raises(Failed, match="mystery"):
        read(written(content, "mystery"))


def test_no_reader_takes_a_file_of_another_kind(logs, samples):
    for file in [*samples, *logs.glob("t[ei]*"), *logs.glob("*-output.json"), logs / "absent"]:
        own = READERS[kind_of(file)] if file in samples else []
        for read in {read for readers in READERS.values() for read in readers}.difference(own):
            with pytest.raises(Failed):
                read(file)


def test_a_file_that_is_cut_off_is_an_error(samples, written):
    cuts = random.Random(0)
    for file in samples:
        data = file.read_bytes().rstrip()
        whole_from = data.rfind(b"&&&& ") if b"&&&& " in data else len(data)
        for cut in cuts.sample(range(whole_from), 8):
            for read in READERS[kind_of(file)]:
                with pytest.raises(Failed):
                    read(written(data[:cut]))


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("8.2-nano-fp32", "GPU Compute Time:", "Compute:"),
        ("8.2-nano-fp32", "median = 90.0183 ms", "median = 90018.3 us"),
        ("8.2-nano-fp32", "11.0613 qps", "11,0613 qps"),
        ("8.2-nano-fp32", "TensorRT.trtexec", "TensorRT.sample_mnist"),
        ("7.1-nano-fp32-a", "median: 0.232666 ms", "..."),
        ("10.16-h100-dumpprofile", "Median(ms)", "Median(us)"),
        ("10.16-h100-dumpprofile", "82.36 ", "... "),
    ],
)
def test_a_report_of_another_form_is_an_error(logs, written, name, old, new):
    with pytest.raises(Failed):
        read_console(written((logs / f"trtexec-{name}.log").read_text().replace(old, new)))


def test_the_version_and_the_command_are_read(logs):
    for file in logs.glob("trtexec-[178]*.log"):
        named, version = file.name.split("-")[1], console(file).version
        if named == "7.1" or file.name.endswith(EXCERPTS):
            assert version is None
        else:
            assert version.startswith(f"{named}.")
    run = read_console(logs / "trtexec-10.16-h100-dumpprofile.log")
    assert run.version == "10.16.1"
    assert run.command.startswith("trtexec --loadEngine=./model-trained.trt --dumpProfile")
    name, total_ms = run.profile.layers[3]
    assert name.endswith("{ForeignNode[node_conv2d_1...node_relu_1]}")
    assert total_ms / run.profile.iterations == pytest.approx(0.0056, abs=1e-4)


def test_each_timing_of_a_summary_has_its_own_figures(logs):
    old = read_console(logs / "trtexec-7.1-nano-fp32-a.log").summary
    assert (old.latency.median_ms, old.latency.percentiles_ms) == (0.31958, {99: 0.35791})
    assert (old.enqueue.median_ms, old.copy_in) == (0.213867, None)
    new = read_console(logs / "trtexec-8.2-nano-fp32.log").summary
    assert (new.latency.median_ms, new.copy_out.percentiles_ms) == (90.3035, {99: 0.00881958})
    assert (new.enqueue.median_ms, new.copy_in.median_ms) == (6.2948, 0.276855)


def test_a_loaded_engine_has_no_allowed_precision(written):
    start = "[I] Precision: FP32+FP16 (obey precision constraints)\n[I] Load engine: {}\n"
    assert read_console(written(start.format("") + PASSED)).allowed_precision == "FP32+FP16"
    assert read_console(written(start.format("a.plan") + PASSED)).allowed_precision is None


@pytest.mark.parametrize("prefix", ["", "[E] [TRT] "], ids=["7", "8"])
def test_an_error_of_the_onnx_parser_keeps_its_cause(written, prefix):
    lines = ["While parsing node number 3 [Mish]:", "ERROR: a.cpp:1 In function f:\n[8] No plugin"]
    log = "".join(f"{prefix}{line}\n" for line in lines) + PASSED.replace("PASSED", "FAILED")
    errors = list(read_console(written(log)).errors)
    assert errors == [line.replace("\n", " ") for line in lines]


def test_appended_runs_are_refused(logs, written):
    files = [logs / f"trtexec-{name}.log" for name in ("7.1-nano-fp16", "8.2-nano-fp32")]
    both = written("\n".join(file.read_text() for file in files))
    with pytest.raises(Failed, match="2 runs"):
        read_console(both)


def test_a_log_without_a_list_of_layers_has_no_placement(logs):
    found = read_placement(logs / "trtexec-10.16-h100-fp32.log")
    assert (found.dla, found.gpu) == (None, None)


def test_version_7_lists_layers_on_one_line(logs, written):
    real = read_placement(logs / "trtexec-7.1-resnet50-int8.log")
    assert real.dla == ()
    assert (real.gpu[0].name, real.gpu[-1].name) == ("conv1 + conv1_relu + pool1", "prob")
    lines = ["--- Layers running on DLA: ", "{a,b}, {c}, ", "--- Layers running on GPU: "]
    lines.append("PWN(d, e), (Unnamed Layer* 3) [Shuffle], ")
    found = read_placement(written("".join(f"[I] [TRT] {x}\n" for x in lines) + PASSED))
    assert [x.name for x in found.dla] == ["{a,b}", "{c}"]
    assert [x.name for x in found.gpu] == ["PWN(d, e)", "(Unnamed Layer* 3) [Shuffle]"]


def test_a_fallback_has_its_layer_and_the_closest_reason(written):
    warnings = [
        "/cat: DLA only supports concatenation on the C dimension.",
        "Layer '/cat' (CONCATENATION): Unsupported on DLA. "
        "Switching this layer's device type to GPU.",
        "DLA Layer fc10 does not support dynamic shapes in any dimension.",
        "Default DLA is enabled but layer fc1 is not supported on DLA, falling back to GPU.",
        "DLA supports only 8 subgraphs per DLA core. Switching to GPU for layer conv 6",
        "DLA only supports FP16 and Int8 precision type. Switching take device type to GPU.",
        "Default DLA is enabled but layer take is not supported on DLA, falling back to GPU.",
    ]
    log = written("".join(f"[W] [TRT] {line}\n" for line in warnings) + PASSED)
    assert read_placement(log).fallbacks == {
        "/cat": "DLA only supports concatenation on the C dimension",
        "fc1": "not supported on DLA",
        "conv 6": "DLA supports only 8 subgraphs per DLA core",
        "take": "DLA only supports FP16 and Int8 precision type",
    }


def test_a_layer_has_the_precision_that_it_computes_in(logs):
    layers = {x.name: x for x in read_layers(logs / "trtexec-8.x-a100-qat-layerinfo.json")}
    assert {x.precision for x in layers.values() if "Convolution" in x.kind} == {"int8"}
    assert layers["MaxPool_12"].precision == "fp32"
    assert layers["GlobalAveragePool_246"].precision == "fp16"
    recent = read_layers(logs / "trtexec-10.16-h100-layerinfo.json")
    assert (recent[4].precision, recent[4].device) == ("fp32", "gpu")
    assert recent[4].onnx_nodes == ("node_linear", "node_relu_2")
    named = read_layers(logs / "trtexec-names-only-layerinfo.json")
    assert {(x.precision, x.device) for x in named} == {(None, None)}


@pytest.mark.parametrize(
    ("kind", "tensor", "expected"),
    [
        ("DLA", {"Format/Datatype": "Row major INT8 format where ..."}, ("dla", "int8")),
        ("Myelin", {"Format/Datatype": "N/A due to dynamic shapes"}, ("gpu", None)),
        ("kgen", {"Datatype": "Half", "Format": "Channel major format"}, ("gpu", "fp16")),
        ("kgen", {"Format/Datatype": "BFloat16"}, ("gpu", "bf16")),
    ],
)
def test_only_its_type_puts_a_subgraph_on_the_dla(written, kind, tensor, expected):
    entry = {"Name": "{ForeignNode[a...b]}", "LayerType": kind, "Inputs": [tensor]}
    (layer,) = read_layers(written(json.dumps({"Layers": [entry]})))
    assert (layer.device, layer.precision) == expected


def test_enqueue_time_survives_the_swap_in_7_1(logs):
    file = logs / "trtexec-7.1-resnet50-int8-times.json"
    on_console = read_console(logs / "trtexec-7.1-resnet50-int8.log").summary.enqueue.median_ms
    mean = fmean(each.enqueue_ms for each in read_times(file, WARM_UP_MS))
    assert mean == pytest.approx(on_console, rel=0.02)
    first = read_all_times(logs / "trtexec-8.x-a100-qat-times.json")[0]
    assert first.enqueue_ms == pytest.approx(4.15291 - 4.11322)
    with pytest.raises(Failed, match="no inference after the warm-up"):
        read_times(file, 10_000)


def test_a_time_must_be_finite(written):
    with pytest.raises(Failed, match="nan is no time"):
        read_profile(written('[{"count": 0}, {"name": "a", "timeMs": -nan}]'))
    profile = read_profile(written('[{"count": 1}, {"name": "inf nan", "timeMs": 2, "x": inf}]'))
    assert profile.layers == (("inf nan", 2),)


@pytest.mark.parametrize(("version", "number"), [("7.1.3", "7103"), ("10.3.0", "100300")])
def test_a_cache_keeps_its_version_and_odd_names(tmp_path, version, number):
    scales = {"input:0": 0.5, "a: b": 2.0**-20, "größe": 3.0}
    write_cache(tmp_path / "cache", version, scales)
    assert (
        (tmp_path / "cache").read_bytes().startswith(f"TRT-{number}-EntropyCalibration2\n".encode())
    )
    assert read_cache(tmp_path / "cache") == scales


def test_a_real_cache_is_written_back_byte_for_byte(logs, tmp_path):
    file = logs / "calibration-yolov5-dla.cache"
    write_cache(tmp_path / "copy", "8.6.0", read_cache(file))
    assert (tmp_path / "copy").read_bytes() == file.read_bytes()


@pytest.mark.parametrize(
    "scales", [{}, {"a\nb": 1.0}, *({"a": x} for x in (0, -1, 1e-60, 1e60, math.nan))], ids=str
)
def test_a_cache_that_would_mislead_tensorrt_is_not_written(tmp_path, scales):
    with pytest.raises(Failed):
        write_cache(tmp_path / "cache", "8.5.2", scales)
    assert not (tmp_path / "cache").exists()
