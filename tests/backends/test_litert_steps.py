"""XNNPACK's steps, which tell only their kind, against the operators of a model."""

import pytest

from edgebench.backends.litert.device import profiler
from edgebench.backends.litert.profile import read_profile
from edgebench.backends.litert.tracing import operators_of
from edgebench.errors import Unsupported

CONVOLUTION, DENSE = "Convolution (NHWC, F32) IGEMM", "Fully Connected (NC, F32) GEMM"
SIGMOID, TABLE = "Sigmoid (NC)", "Invalid Unary Op"


def operators(*listed):
    """Each is a name, the positions of those that it reads, and a type if not float32."""

    def operator(position, op, reads, dtype="float32"):
        results = [{"index": position, "dtype": dtype}]
        return {"op": op, "inputs": [{"index": each} for each in reads], "outputs": results}

    return [operator(position, *each) for position, each in enumerate(listed)]


def steps(*listed):
    """A number stands for that built-in operator."""
    return [
        {"name": str(each), "operator": each if isinstance(each, int) else None} for each in listed
    ]


def test_the_delegate_runs_ahead_of_a_built_in_operator_that_it_does_not_need():
    model = operators(("CONV_2D", []), ("TILE", [0]), ("CONV_2D", [1]), ("CONV_2D", [0]))
    assert operators_of(steps(CONVOLUTION, DENSE, 1, DENSE), model) == [0, 3, 1, 2]


def test_dropped_operators_and_added_steps_do_not_shift_the_rest():
    model = operators(("DEQUANTIZE", []), ("PAD", []), ("CONV_2D", [1, 0]), ("LOGISTIC", [2]))
    ran = steps(CONVOLUTION, "Static Reshape (NC)", SIGMOID)
    assert operators_of(ran, model) == [2, None, 3]


def test_a_table_stands_for_the_last_of_its_8_bit_operators():
    model = operators(("LOGISTIC", []), ("LOGISTIC", [], "int8"), ("MUL", [1], "int8"))
    assert operators_of(steps(SIGMOID, TABLE), model) == [0, 2]


@pytest.mark.parametrize("ran", [[DENSE], [DENSE, DENSE], [CONVOLUTION, DENSE, DENSE]])
def test_products_that_do_not_pair_off_are_not_guessed(ran):
    model = operators(("DEPTHWISE_CONV_2D", []), ("CONV_2D", [0]))
    assert operators_of(steps(*ran), model) == [None] * len(ran)


@pytest.mark.parametrize("version", [None, "2.1.6"])
def test_an_older_runtime_has_no_profile(tmp_path, monkeypatch, version):
    (tmp_path / profiler.LIBRARY).touch()
    monkeypatch.setattr(profiler, "package_folder", lambda _: version and tmp_path)
    monkeypatch.setattr(profiler, "version", lambda _: version)
    profiler.write(tmp_path / "model.tflite", 1, tmp_path, {}, 3)
    with pytest.raises(Unsupported, match=r"ai-edge-litert 2\.2 and newer"):
        read_profile(tmp_path, tmp_path, None)
