"""Made-up logs beside a small model."""

import json

import pytest

from edgebench.errors import Failed
from support.engines import RESIDUAL_MACS, Network, residual_net

STEM, INNER = 8 * 8 * 8 * 3 * 9, 8 * 8 * 8 * 8 * 9  # MACs for one sample


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    """Its own batch is 2."""
    return Network(tmp_path_factory.mktemp("model"), residual_net()).folder


@pytest.fixture
def profiled(imported, graph, tmp_path):
    def run(*names, command=None, precision_line="FP32", **entry):
        rows = [{"name": name, "timeMs": 10, "averageMs": 1} for name in names]
        (tmp_path / "profile.json").write_text(json.dumps([{"count": 10}, *rows]))
        if command:
            entry["log"] = tmp_path / "log"
            banner = f"&&&& PASSED TensorRT.trtexec [TensorRT v8502] # trtexec {command}"
            entry["log"].write_text(f"[I] Precision: {precision_line}\n{banner}\n")
        return imported(graph=graph, profile=tmp_path / "profile.json", **entry)

    return run


def column(row, name):
    return [each[name] for each in row["detail"]["layers"]["rows"]]


def note(row):
    return " ".join(row["detail"]["layers"]["notes"])


def test_names_are_traced_and_work_grows_with_the_batch(profiled):
    names = "stem input reformatter 0", "stem + relu", "inner + sum", "hidden_myl2_1", "scores"
    peaks = {"GPU": {"fp32": 1}, "gb_per_s": 1}
    row = profiled(*names, batch=6, command="--onnx=a.onnx", peaks=peaks)
    assert column(row, "macs") == [0, 6 * STEM, 6 * INNER, 6 * 8 * 12, 6 * 12 * 5]
    assert column(row, "bytes")[1] == 4 * (6 * (3 + 8) * 64 + 8 * 3 * 9 + 8)
    assert column(row, "bound")[:2] == ["memory", "compute"]
    assert row["gops"] == pytest.approx(2 * 6 * RESIDUAL_MACS / 5e6)
    assert row["precision_share"] == 1
    assert "by name" in note(row)


@pytest.mark.parametrize(
    ("names", "macs", "said"),
    [
        (["Conv_10 + Relu_11", "w.weight + Conv_9"], [INNER, STEM], "numbers in their names"),
        (["/b/Conv", "/a/Conv + /a/Relu"], [STEM, INNER], "in which they ran"),
        (["Conv_0 || Conv_1"], [STEM + INNER], "numbers in their names"),
        (["Conv_0 + relu", "Conv_1"], [STEM, INNER], "numbers in their names"),
        (["Conv_0", "Conv_1", "Conv_2"], [None] * 3, "3 convolutions where the model has 2"),
        (["{ForeignNode[Conv_0...Conv_1]}"], [None], "0 convolutions where the model has 2"),
    ],
)
def test_other_names_are_matched_by_order_if_the_counts_agree(profiled, names, macs, said):
    row = profiled(*names, batch=1)
    assert column(row, "macs") == macs
    assert said in note(row)


def test_the_batch_is_the_logs_or_else_the_models(profiled):
    assert profiled("stem", command="--onnx=a.onnx --shapes=x:4x3x8x8")["batch"] == 4
    row = profiled("stem", command="--onnx=a.onnx --batch=16")
    assert row["batch"] == 2
    assert "--batch=16 has no effect" in " ".join(row["detail"]["notes"])


def test_a_log_at_another_size_fails(profiled):
    with pytest.raises(Failed, match="inputs are 1x3x16x16, but the model's are 2x3x8x8"):
        profiled("stem", command="--onnx=a.onnx --shapes=x:1x3x16x16")


@pytest.mark.parametrize(
    ("command", "line", "is_found"),
    [
        ("--onnx=a.onnx", "FP32", True),
        ("--loadEngine=a.engine", "FP32", False),
        ("--onnx=a.onnx --stronglyTyped", "Strongly Typed", False),
        ("--onnx=a.onnx --useDLACore=0", "FP32", False),
    ],
)
def test_a_flag_is_missed_only_where_it_is_needed(profiled, command, line, is_found):
    row = profiled("stem", command=command, precision_line=line, precision="fp16")
    assert ("precision_not_applied" in row["findings"]) == is_found
