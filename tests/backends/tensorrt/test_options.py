"""What is refused before any build, and the flags that options become."""

import pickle

import pytest

from edgebench.api.precision import FP32, PRECISIONS
from edgebench.backends.tensorrt.build import arguments
from edgebench.backends.tensorrt.spec import BACKEND
from edgebench.backends.tensorrt.target import Target
from edgebench.errors import ConfigError
from edgebench.study.config.backends import build_backend
from support.engines import made_up_facts

DLA = {"dla_core": 0}


@pytest.mark.parametrize(
    "version, sm, precision, options, cause",
    [
        ("7.0.0", 72, "fp32", {}, "older than 7.1"),
        ("8.2.1", 53, "int8", {}, "has no INT8"),
        ("8.2.1", 62, "int8", {}, "has no INT8"),
        ("8.2.1", 61, "int8", {}, None),
        ("8.2.1", 53, "fp16", DLA, "has no DLA"),
        ("7.1.3", 72, "fp16", {"dla_core": 1}, "only on DLA core 0"),
        ("7.2.3", 72, "fp16", {"dla_core": 1}, None),
        ("8.5.2", 87, "fp32", DLA, "no FP32"),
        ("10.7.0.23", 87, "fp16", DLA, None),
        ("10.13.3", 87, "fp16", DLA, "cannot use the DLA"),
        ("11.4.0", 87, "int8", DLA, "cannot use the DLA"),
        ("11.4.1", 87, "fp16", DLA, None),
        ("8.5.2", 72, "fp16", {"sparsity": "enable"}, "no sparse"),
        ("7.2.3", 86, "fp16", {"sparsity": "force"}, "came with 8.0"),
        (None, 87, "fp16", DLA, None),  # the build says what to install
    ],
)
def test_what_cannot_exist_is_refused(version, sm, precision, options, cause):
    backend = pickle.loads(pickle.dumps(BACKEND.with_options(options)))
    found = backend.why_not(PRECISIONS[precision], made_up_facts(version, sm))
    assert cause in found if cause else found is None


def test_a_device_without_a_gpu_is_refused():
    assert "needs an NVIDIA GPU" in BACKEND.why_not(FP32, {"gpu": None, "runtimes": {}})


@pytest.mark.parametrize(
    "options, message",
    [
        ({"gpu_fallback": False}, "backends.trt.gpu_fallback: .*dla_core"),
        ({"extra_args": ["--int8"]}, "backends.trt.extra_args: --int8 is not allowed"),
        ({"extra_args": ["--useDLACore=1"]}, "`dla_core`"),
        ({"cuda_graph": True, "dla_core": 0}, "backends.trt.cuda_graph: .* on the DLA"),
        ({"plugins": ["relative.so"]}, "'relative.so' is not a path from / or ~"),
        ({"workspace": 64}, "workspace_mb"),
    ],
)
def test_a_wrong_option_stops_the_study(options, message):
    with pytest.raises(ConfigError, match=message):
        build_backend("trt", {"use": "tensorrt", **options}, [])


@pytest.mark.parametrize(
    "version, options, expected",
    [
        ("7.1.3", {}, "--workspace=953"),
        ("8.2.1", {"workspace_mb": 64}, "--workspace=64"),
        ("8.4.1", {}, "--memPoolSize=workspace:953"),
        (
            "10.3.0",
            {"extra_args": ["--memPoolSize=dlaSRAM:1"]},
            "--memPoolSize=workspace:953,dlaSRAM:1",
        ),
    ],
)
def test_the_workspace_is_always_given_and_once(version, options, expected):
    flags = arguments(Target(made_up_facts(version, memory_mb=4000), options), FP32, True)
    assert [flag for flag in flags if flag.startswith(("--workspace", "--memPool"))] == [expected]
