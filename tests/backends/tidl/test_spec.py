"""What is decided before anything is compiled."""

import pickle
from pathlib import Path

import pytest

from edgebench.api.backend import ModelTraits
from edgebench.api.precision import INT8, INT16, PRECISIONS
from edgebench.backends.tidl.compatibility import require_sdk
from edgebench.backends.tidl.options import in_ti_terms
from edgebench.devices.boards.ti import driver
from edgebench.errors import ConfigError, Unsupported
from edgebench.study.config.backends import build_backend
from edgebench.study.config.resolve import build_study

AM62A = {"accelerator": "C7x (AM62Ax)"}


def configured(**options):
    return build_backend("c7x", {"use": "tidl", **options}, [Path()])


@pytest.mark.parametrize(
    ("options", "precision", "facts", "reason"),
    [
        ({}, "fp32", AM62A, "tidl has no fp32, only int8, int16"),
        ({}, "fp16", AM62A, "tidl has no fp16"),
        ({}, "int8", {"accelerator": None}, "only emulates"),
        ({}, "int8", {"accelerator": "2 x DLA"}, "needs a device with `board: ti`"),
        ({"soc": "tda4vm"}, "int8", AM62A, "`soc` is the AM68PA, and the board has the AM62A"),
        ({"core_number": 2}, "int8", AM62A, "`core_number` is 2, and TIDL has 1"),
    ],
)
def test_what_cannot_exist_is_refused_for_either_runtime(options, precision, facts, reason):
    backend = pickle.loads(pickle.dumps(configured(**options)))
    assert reason in backend.why_not(PRECISIONS[precision], facts)
    assert reason in backend.for_model(ModelTraits("tflite", False)).why_not(
        PRECISIONS[precision], facts
    )


def test_every_soc_whose_c7x_the_probe_finds_is_known():
    for soc in filter(lambda soc: soc.c7x, driver.SOCS.values()):
        assert configured().why_not(INT16, {"accelerator": f"2 x C7x ({soc.name})"}) is None
    assert configured(soc="am69a", core_number=4).why_not(INT8, {"accelerator": "(J784S4)"}) is None


def test_compiling_needs_the_tools_and_an_x86_host(tools, tmp_path, monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "x86_64")
    assert "needs `tools_path` and `python`" in configured().missing_prerequisite(AM62A)
    assert configured(**tools.options).missing_prerequisite(AM62A) is None
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    assert "only on x86-64" in configured(**tools.options).missing_prerequisite(AM62A)
    assert configured(artifacts=str(tmp_path)).missing_prerequisite(AM62A) is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"extra_options": {"tensor_bits": 32}}, r"c7x\.extra_options\.tensor_bits: .*precision"),
        ({"artifacts": ".", "deny_list": ["Relu"]}, r"c7x\.deny_list: this is for compiling"),
        ({"artifacts": __file__}, r"c7x\.artifacts: .* is a file"),
        ({"artifacts": {"net": "/no/such"}}, r"c7x\.artifacts\.net: there is no"),
        ({"python": "."}, r"c7x\.python: .* is a folder"),
        ({"python": __file__}, r"c7x\.python: .* is not a program"),
        ({"artifacts": ""}, r"c7x\.artifacts: '' is empty"),
        ({"artifacts": {"net": __file__}}, r"c7x\.artifacts\.net: .* is a file"),
        ({"artifacts": {18: "."}}, "18 is not a model's name"),
        ({"accuracy_level": 3}, "accuracy_level: 3 is not known; choose from 0, 1, 2, 9"),
        ({"deny_list": ["Relu, Add"]}, "is not one operator"),
        ({"sdk": 10.1}, "is not a release in quotes"),
        ({"soc": "am62ax7"}, "did you mean 'am62a'"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(ConfigError, match=message):
        configured(**options)


def test_a_whole_number_reaches_the_tools_without_a_fraction():
    told = in_ti_terms(configured(core_number=1.0, accuracy_level=0.0).options)
    assert (told["core_number"], told["accuracy_level"]) == ("1", "0")


def test_the_tools_and_tis_runtimes_are_watched_file_by_file(tools):
    (package,) = tools.folder.glob("lib/*/site-packages/onnxruntime")
    (library := package / "onnxruntime_pybind11_state.so").touch()
    (tools.path / "libvx_tidl_rt.so.1.0").touch()
    watched = set(configured(**tools.options).watched)
    assert watched == {tools.python, library, *tools.path.iterdir()}


@pytest.mark.parametrize(
    ("version", "board", "notes"),
    [
        ("20241120", "10.1", ""),
        ("20250821", "11.1", ""),
        ("20241120", None, "was not checked"),
        ("20250101", "10.1", "SDK 10.1 to 11.0"),
        ("20220823", "8.6", "SDK older than 9.2"),
        ("20990101", "12.0", "SDK 11.2 or later"),
    ],
)
def test_an_sdk_that_may_fit_passes_and_any_doubt_is_noted(version, board, notes):
    found = "".join(require_sdk(version, board))
    assert notes in found
    assert bool(found) == bool(notes)


@pytest.mark.parametrize(
    ("version", "board", "theirs"),
    [
        ("20240719", "10.1", "10.0"),
        ("20241120", "10.0", "10.1"),
        ("20250101", "9.2", "10.1 to 11.0"),
        ("20220823", "9.2", "older than 9.2"),
        ("20990101", "11.0", "11.2 or later"),
    ],
)
def test_another_sdk_is_refused_and_both_are_named(version, board, theirs):
    with pytest.raises(Unsupported, match=f"for SDK {theirs} .*the board has SDK {board};"):
        require_sdk(version, board)


def test_the_probe_reads_the_sdk_where_the_image_states_it(board, monkeypatch):
    root = Path(board.variables["EDGEBENCH_BOARD_ROOT"])
    monkeypatch.setenv("EDGEBENCH_BOARD_ROOT", str(root))
    script = root / driver.LOGIN_SCRIPT.lstrip("/")
    script.write_text("export EDGEAI_VERSION=9.0\nexport EDGEAI_SDK_VERSION=09_00_00\n")
    assert driver.identity() == {**AM62A, "sdk": "9.0"}
    script.unlink()
    assert driver.identity() == AM62A


def test_doctor_is_given_the_runtime_that_each_source_needs(tmp_path):
    for name in ("a.onnx", "b.tflite"):
        (tmp_path / name).touch()
    models = {"a": {"source": "a.onnx"}, "b": {"source": "b.tflite"}}
    study = build_study({"models": models, "backends": ["tidl"]}, [tmp_path])
    assert {name: each.packages[0].module for name, each in study.backends_on("local").items()} == {
        "tidl": "onnxruntime",
        "tidl for .tflite": "tflite_runtime",
        "onnxruntime": "onnxruntime",
    }
