import tracemalloc

import numpy as np
import pytest

from edgebench.agent.feeds import Feeds
from edgebench.datasets import arrays
from edgebench.errors import Failed
from edgebench.files import write_json
from support.datasets import indexed, truth_of, without_calibration

X = np.arange(60.0).reshape(10, 2, 3)
QUANTIZED = {"quantization": {"scale": 0.5, "zero_point": -3}}


def tensor(*shape, dtype="float32"):
    return {"shape": list(shape), "dtype": dtype}


@pytest.fixture
def index(tmp_path):
    def listed(save=np.savez, limit=None, pool=None, **content):
        given = {"arrays": tmp_path / "x.npz"}
        save(given["arrays"], **content)
        if pool:
            given["calibration"] = tmp_path / "pool.npz"
            save(given["calibration"], **pool)
        return indexed(tmp_path, limit=limit, **given)

    return listed


@pytest.fixture
def fed(tmp_path):
    def batches(listed, inputs, batch=1, split="test"):
        count, stored = arrays.write_arrays(listed, split, inputs, batch, tmp_path)
        write_json(tmp_path / "samples.json", {"count": count, "batch": batch, "inputs": stored})
        assert count == len(listed[split])
        found = list(Feeds(tmp_path).batches())
        for name, each in inputs.items():
            assert tensor(*found[0][name].shape, dtype=found[0][name].dtype).items() <= each.items()
        return {name: np.concatenate([each[name] for each in found]) for name in inputs}

    return batches


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("stored", [X, np.asfortranarray(X), X.astype(">i2")])
def test_each_input_gets_its_array_and_each_sample_its_label(index, fed, monkeypatch, save, stored):
    monkeypatch.setattr(arrays, "SHARD_BYTES", 150)
    rows = np.arange(10)
    listed = index(save, **{"a/b:0": stored, "ids": rows, "labels": rows % 3, "rate": 16000})
    inputs = {"ids": tensor(3, 1, dtype="int32"), "a/b:0": tensor(3, 1, 2, 3)}
    test, pool = fed(listed, inputs, 3), fed(listed, inputs, 3, "calibration")
    tested, calibrated = test["ids"].ravel().tolist(), pool["ids"].ravel().tolist()
    assert (tested[8], calibrated[2]) == (tested[7], calibrated[1])
    assert sorted(tested[:8] + calibrated[:2]) == rows.tolist()
    np.testing.assert_array_equal(test["a/b:0"][:, 0], X[tested])
    assert truth_of(listed, 3).labels == [row % 3 for row in tested[:8]]


def test_a_lone_array_feeds_a_lone_input_and_a_limit_takes_a_prefix(index, fed):
    whole = fed(index(x=X), {"input": tensor(1, 2, 3)})["input"]
    limited = index(x=X, limit=3)
    np.testing.assert_array_equal(fed(limited, {"input": tensor(1, 2, 3)})["input"], whole[:3])
    assert truth_of(limited, 2).labels is None
    assert "no array named `labels`, only x" in limited["notes"][1]


def test_a_test_sample_never_calibrates(index, fed):
    listed = index(x=X[:8], pool={"features": X[6:].astype(np.float32)})
    assert (len(listed["test"]), sorted(listed["calibration"])) == (8, [2, 3])
    assert "leaves out 2 of its samples" in listed["notes"][0]
    pool = fed(listed, {"x": tensor(1, 2, 3)}, split="calibration")["x"]
    assert sorted(pool.tolist()) == X[8:].tolist()
    with pytest.raises(Failed, match="is also a test sample"):
        index(x=X, pool={"x": X[:3]})


@pytest.mark.parametrize(
    "labels",
    [
        [1, 0, 1],
        [[1], [0], [1]],
        [1.0, 0.0, 1.0],
        [True, False, True],
        [[0, 1], [1, 0], [0, 1]],
        ["yes", "no", "yes"],
        [b"yes", b"no", b"yes"],
    ],
)
def test_labels_come_in_any_usual_form(index, labels):
    listed = index(x=X[:3], labels=labels, pool={"x": X[3:]})
    found = truth_of(listed, 2, of_dataset=["no", "yes"]).labels
    assert dict(zip(listed["test"], found, strict=True)) == {0: 1, 1: 0, 2: 1}


def test_real_values_are_quantized_for_a_quantized_input(index, fed):
    inputs = {"x": tensor(1, 4, dtype="int8") | QUANTIZED}
    listed = index(x=[[0.25, 0.8, -1, 900]], pool={"x": [[0, 0, 0, 0]]})
    assert fed(listed, inputs)["x"].tolist() == [[-3, -1, -5, 127]]
    listed = index(x=np.int8([[1, 2, 3, 4]]), pool={"x": [[0, 0, 0, 0]]})
    assert fed(listed, inputs)["x"].tolist() == [[1, 2, 3, 4]]


@pytest.mark.parametrize(
    ("content", "wanted", "message"),
    [
        ({"x": X}, tensor(1, 3, 2), r"shape \[2, 3\], but input 'x' takes \[3, 2\]; transpose it"),
        ({"x": X}, tensor(1, 6), r"shape \[2, 3\], but input 'x' takes \[6\]$"),
        ({"a": X, "b": X}, tensor(1, 2, 3), "no array for the input 'x'; .* has 'a', 'b'"),
        ({"x": X + 0.5}, tensor(1, 2, 3, dtype="int64"), r"\.5, which the input's int64 cannot"),
        ({"x": -np.int8(X)}, tensor(1, 2, 3, dtype="uint8"), "the input's uint8 cannot hold"),
        ({"x": np.int64(X) * 99 + 2**24}, tensor(1, 2, 3), "the input's float32 cannot hold"),
        ({"x": X * 1e4}, tensor(1, 2, 3, dtype="float16"), "the input's float16 cannot hold"),
        ({"x": np.where(X % 2, X, np.nan)}, tensor(1, 2, 3), "NaN or infinite"),
        ({"x": X * 40}, tensor(1, 2, 3, dtype="int8") | QUANTIZED, "quantized for -62.5 to 65;"),
        ({"x": X / 50}, tensor(1, 2, 3, dtype="int8") | QUANTIZED, "quantized for -62.5 to 65;"),
        ({"x": np.uint8(X)}, tensor(1, 2, 3, dtype="int8") | QUANTIZED, "the input is quantized"),
    ],
)
def test_an_array_that_does_not_fit_its_input_is_refused(index, fed, content, wanted, message):
    with pytest.raises(Failed, match=message):
        fed(index(**content), {"x": wanted})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"x": X, "labels": np.arange(9)}, r"first axis, but has x \[10, 2, 3\], labels \[9\]"),
        ({"x": X, "labels": np.array(["a"] * 10, object)}, "holds Python objects"),
        ({"x": X.astype(object)}, "holds Python objects"),
        ({"x": X, "labels": np.full(10, 0.5)}, r"labels\[0\] is 0.5, which is neither"),
        ({"x": X, "labels": np.ones((10, 3))}, r"labels\[0\] has 3 values that are not one-hot"),
        ({"x": X, "labels": np.eye(10)[[0] * 10]}, "have 10 classes, but the model has 3"),
        ({"x": X, "labels": X}, "not one class for each sample"),
        ({"x": X * 1j}, "complex128, which no input takes"),
        ({"labels": np.arange(9)}, "no array of numbers"),
        ({"x": X[:0]}, "has no samples"),
    ],
)
def test_a_wrong_file_is_refused(index, content, message):
    with pytest.raises(Failed, match=message):
        truth_of(index(**content), 3)


def test_a_cut_off_file_is_refused(tmp_path):
    file = tmp_path / "x.npz"
    np.savez(file, x=X)
    file.write_bytes(file.read_bytes()[:300])
    with pytest.raises(Failed, match=r"x\.npz is not a whole \.npz file"):
        indexed(tmp_path, arrays=file)


def test_an_array_is_never_held_whole(tmp_path):
    samples = np.arange(400, dtype=np.float32)[:, None].repeat(20_000, axis=1)
    np.savez_compressed(tmp_path / "x.npz", x=samples)
    tracemalloc.start()
    listed = indexed(tmp_path, arrays=tmp_path / "x.npz")
    arrays.write_arrays(listed, "test", {"x": tensor(1, 20_000)}, 1, tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < samples.nbytes / 4


def test_equal_rows_are_one_sample_and_large_integers_stay_apart(index, tmp_path):
    listed = index(x=np.tile(np.arange(10) + 2**40, 7), labels=np.tile(np.arange(10), 7))
    assert sorted(row % 10 for row in listed["test"] + listed["calibration"]) == list(range(10))
    whole = without_calibration(tmp_path)
    assert truth_of(whole, 10).labels == [row % 10 for row in whole["test"]]
    assert (len(listed["test"]), len(whole["test"])) == (8, 10)
