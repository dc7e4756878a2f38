"""How trtexec was run decides what its figures mean. The logs are made up."""

import json

import pytest

from edgebench.backends.tensorrt.imports.findings import compare
from edgebench.errors import Failed

FIGURES = "min = {0} ms, max = {0} ms, median = {0} ms, percentile(99%) = {0} ms"


@pytest.fixture
def timed(imported, tmp_path):
    def run(flags="", *lines, version=100300, outcome="PASSED", qps=400, **entry):
        summary = [f"{label}: {FIGURES.format(2)}" for label in ("Latency", "GPU Compute Time")]
        printed = [*lines, f"[I] Throughput: {qps} qps", *(f"[I] {line}" for line in summary)]
        banner = f"&&&& {outcome} TensorRT.trtexec [TensorRT v{version}] # trtexec {flags}"
        (tmp_path / "run.log").write_text("\n".join([*printed, banner]))
        return imported(log=tmp_path / "run.log", model="m", **entry)

    return run


@pytest.mark.parametrize(
    ("version", "flags", "line", "said"),
    [
        (100300, "", "Data transfers: Enabled", None),
        (100300, "", "Data transfers: Disabled", "leaves out the copies"),
        (100300, "--noDataTransfers", "", "leaves out the copies"),
        (110100, "", "", "leaves out the copies"),
        (110100, "--includeDataTransfers", "", None),
        (100300, "", "Inference Streams: 4", "4 streams shared the GPU"),
        (100300, "--infStreams=4", "", "4 streams shared the GPU"),
        (8201, "--streams=2", "", "2 streams shared the GPU"),
        (100300, "--maxAuxStreams=4", "MaxAuxStreams: 4", None),
    ],
)
def test_runs_of_another_kind_are_noted_and_not_compared(timed, version, flags, line, said):
    row = timed(flags, f"[I] {line}", version=version, precision="fp16")
    row, _ = compare([row, timed(precision="fp32")])
    assert [said in note for note in row["detail"]["notes"]] == [True] * bool(said)
    assert ("no_speedup" in row["findings"]) == (said is None)


def test_queries_are_runs_unless_trtexec_was_given_a_batch(timed):
    trace = "[I] Timing trace has 800 queries over 2 s"
    explicit = timed("--onnx=a.onnx --shapes=x:8x3x4x4", trace)
    implicit = timed("--deploy=a.prototxt --batch=8", trace, version=8201)
    assert (explicit["throughput"], explicit["latency_p99_ms"]) == (3200, 2)
    assert (implicit["throughput"], implicit["latency_p99_ms"]) == (400, None)
    assert timed(batch=1, qps=0)["throughput"] == 500
    assert timed("--streams=2", batch=1, qps=0)["throughput"] is None


def test_no_path_and_no_command_line_is_passed_on(timed, tmp_path):
    flags = "--onnx=/home/ann/net.onnx --plugins=/home/ann/k.so --fp16 --warmUp=50 --x=ann"
    row = timed(flags, "[I] ---- Layers Running on DLA ----")
    assert "run.log is cut off" in row["detail"]["notes"][0]
    told = row["detail"]["imported"]
    assert told["flags"] == ["--onnx", "--plugins", "--fp16", "--warmUp=50", "--x"]
    assert not any(secret in json.dumps(row) for secret in ("ann", str(tmp_path)))
    error = "[E] Could not open /home/ann/net.onnx for /stem/Conv"
    with pytest.raises(
        Failed, match=r"^run\.log is of .*: Could not open net\.onnx for /stem/Conv"
    ):
        timed(flags, error, outcome="FAILED")
