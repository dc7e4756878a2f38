"""What the first runs of a graph show, and what is told where they cannot be made."""

import numpy as np
import onnx
import onnx.parser
import pytest

from edgebench.engine.stamps import READS_VARIABLE, stamp
from edgebench.errors import Failed
from edgebench.files import read_json
from edgebench.graph.session import open_plain
from edgebench.sources.onnx_file import load_whole
from edgebench.stages.requests import SimplifyRequest

NO_SHAPE = {"batch": None, "shapes": {}, "size": None, "layout": None}
# Only a rate of 16000 gives a valid index.
BY_RATE = """(float[1, 3] x, int64 rate) => (float[1] y) <int64 usual = {15998}> {
    index = Sub(rate, usual)
    y = Gather <axis = 1> (x, index)
}"""


def parsed(text):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> g {text}')


@pytest.fixture
def interface(tmp_path):
    def of(model, shape=None, **settings):
        onnx.save(parsed(model) if isinstance(model, str) else model, tmp_path / "exported")
        files = {name: tmp_path / name for name in ("exported", "simplified", "ops", "interface")}
        SimplifyRequest(**files, shape=NO_SHAPE | (shape or {}), **settings).run()
        return read_json(files["interface"])

    return of


def reshaping(to, declared, given="N, 10, 1, 1"):
    target = f"int64[{to.count(',') + 1}] to = {{{to}}}"
    return f"(float[{given}] x) => (float[{declared}] y) <{target}> {{ y = Reshape(x, to) }}"


@pytest.mark.parametrize(
    ("model", "shape", "sign"),
    [
        (reshaping("1, -1", "N, 10"), {"batch": 4}, r"'y' becomes \[1, 40\]"),
        (reshaping("1, -1", "1, 10"), {"batch": 4}, r"'y' becomes \[1, 40\]"),
        (reshaping("1, -1", "N, 1", "N, 1"), {"batch": 4}, r"'y' becomes \[1, 4\]"),
        (reshaping("1, 10", "N, 10"), {"batch": 4}, "it does not run"),
        (reshaping("1, -1", "N, 12", "N, 3, 2, 2"), {"shapes": {"x": [4, 3, 2, 2]}}, "48"),
    ],
)
def test_a_batch_that_is_built_in_is_told(interface, model, shape, sign):
    with pytest.raises(Failed, match=f"has a batch of 1 built in: at a batch of 4 .*{sign}"):
        interface(model, shape=shape)
    assert interface(model)["batch"] == 1


def test_a_state_may_have_its_batch_second(interface):
    found = interface(reshaping("1, -1, 10", "1, N, 10"), shape={"batch": 4})
    assert found["outputs"]["y"]["shape"] == [1, 4, 10]


def test_an_input_that_takes_only_certain_values_gets_the_data_sets(
    interface, tmp_path, monkeypatch
):
    with pytest.raises(Failed, match=r"data set of `arrays`, or .*'constants=\{.*rate: VALUE\}'"):
        interface(BY_RATE)

    def with_rate(rate, is_onnx=True):
        np.savez(arrays := tmp_path / "x.npz", x=np.ones((2, 3)), rate=rate)
        return interface(BY_RATE, arrays=arrays, is_onnx=is_onnx)

    monkeypatch.setenv(READS_VARIABLE, str(reads := tmp_path / "reads.json"))
    interface(reshaping("1, -1", "N, 10"), arrays=tmp_path / "x.npz")
    assert not reads.exists()
    for always in ([16000] * 2, 16000):
        found = with_rate(always)
        assert list(found["inputs"]) == ["x"] and "'rate' is built in as 16000" in found["notes"][0]
    assert read_json(reads) == {str(tmp_path / "x.npz"): stamp(tmp_path / "x.npz")}
    for found in (with_rate([16000, 15999]), with_rate([16000] * 2, is_onnx=False)):
        assert (list(found["inputs"]), found["notes"]) == (["x", "rate"], [])
    with pytest.raises(Failed, match=r"does not run with .*, from the data set"):
        with_rate([8000] * 2)


def branching(condition):
    """Both Ifs and their branches use the same names."""
    inner = """(float[1, 3] out) { t = Neg(x) out = If(is_wide) <
        then_branch = a () => (float[1, 3] u) <float k = {2}> { u = Mul(t, k) },
        else_branch = b () => (float[1, 3] u) { u = Abs(t) }> }"""
    branches = (
        f"<then_branch = c () => {inner}, else_branch = d () => (float[1, 3] t) {{ t = Exp(x) }}>"
    )
    return f"""(float[N, 3] x) => (float[N, 3] y) <int64 two = {{2}}, float zero = {{0}}> {{
        size = Size(x)
        is_wide = Greater(size, two)
        {condition}
        first = If(c) {branches}
        second = If(c) {branches}
        y = Add(first, second)
    }}"""


@pytest.mark.parametrize(
    ("condition", "remaining"),
    [
        ("c = Identity(is_wide)", 0),
        ("most = ReduceMax <keepdims = 0> (x) c = Greater(most, zero)", 2),
        ("found = NonZero(x) count = Size(found) c = Greater(count, two)", 2),
    ],
)
def test_only_branches_that_no_input_can_change_are_inlined(
    interface, tmp_path, condition, remaining
):
    assert interface(branching(condition))["notes"] == []
    simplified = onnx.load(tmp_path / "simplified", "protobuf")
    assert [node.op_type for node in simplified.graph.node].count("If") == remaining
    for x in np.float32([[[1, 2, 3]], [[0, 0, -1]]]):
        expected = open_plain(parsed(branching(condition)))({"x": x})["y"]
        np.testing.assert_allclose(open_plain(simplified)({"x": x})["y"], expected)


def test_a_constant_is_no_longer_an_input(interface, tmp_path):
    assert list(interface(BY_RATE, constants={"rate": 16000})["inputs"]) == ["x"]
    assert open_plain(tmp_path / "simplified")({"x": np.float32([[5, 6, 7]])})["y"] == [7]


@pytest.mark.parametrize(
    ("constants", "message"),
    [
        ({"sr": 1}, "names 'sr', but the inputs are x, rate"),
        ({"rate": 0.5}, "gives 0.5 for 'rate', which is int64"),
        ({"rate": [1, 2]}, r"which is int64 \[\]"),
        ({"x": [1, 2]}, r"which is float32 \[1, 3\]"),
    ],
)
def test_a_constant_that_does_not_fit_is_refused(interface, constants, message):
    with pytest.raises(Failed, match=message):
        interface(BY_RATE, constants=constants)


def test_the_advice_on_dynamic_axes_covers_every_input(interface):
    model = parsed("(float[?, ?] x, float[2, ?, 8] h) => (float[?, ?] y) { y = Relu(x) }")
    with pytest.raises(Failed, match=r"add 'shapes=\{x: \[1, N\], h: \[2, N, 8\]\}'"):
        interface(model)


def test_an_index_and_keypoints_are_described(interface):
    model = parsed("""(float[1, 10] x) => (float[1] y) {
        best = ArgMax <axis = -1, keepdims = 0> (x)
        y = Cast <to = 1> (best)
    }""")
    onnx.helper.set_model_props(model, {"kpt_shape": "[17, 3]"})
    found = interface(model)
    assert (found["outputs"]["y"]["picks_from"], found["keypoint_values"]) == (10, 51)


def test_a_file_too_old_or_too_new_is_told_as_such(interface, tmp_path):
    model, file = parsed(reshaping("-1", "10")), tmp_path / "m.onnx"
    model.ir_version = onnx.IR_VERSION
    onnx.save(model, file)
    assert interface(load_whole(file))["outputs"]["y"]["shape"] == [10]
    model.ir_version = 40
    onnx.save(model, file)
    with pytest.raises(Failed, match=f"IR version 40, and the highest .* is {onnx.IR_VERSION};"):
        load_whole(file)
    model.ir_version = 1
    del model.opset_import[:]
    onnx.save(model, file)
    with pytest.raises(Failed, match=r"is too old: .*export it again"):
        load_whole(file)


@pytest.mark.parametrize("opset", [6, 40])
def test_an_opset_out_of_range_is_told_as_such(interface, opset):
    model = parsed("(float[3] x) => (float[3] y) { y = Add(x, x) }")
    model.opset_import[0].version = opset
    with pytest.raises(Failed, match=rf"has opset {opset}, and 7 to \d+ are supported"):
        interface(model)
