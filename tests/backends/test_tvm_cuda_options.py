"""What TVM's options allow, and what is said before anything is compiled."""

import pickle
import re
from pathlib import Path

import pytest

from edgebench.agent import installed
from edgebench.api.precision import FP16, PRECISIONS
from edgebench.engine.environments import LOCKS
from edgebench.errors import ConfigError
from edgebench.study.config.backends import build_backend
from support.cuda_on_cpu import FACTS, NVCC, ORIN

OWN = {"python": "/opt/tvm/bin/python"}


def backend(**options):
    return build_backend("mine", {"use": "tvm", **options}, [Path()])


def facts(**gpu):
    return FACTS | {"gpu": ORIN | gpu}


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"libs": ["cudnn"]}, "libs: has no effect on the CPU"),
        ({"target": "cpu", "opt_level": 2}, "opt_level: has no effect on the CPU"),
        ({"target": "cuda", "libs": ["cudnn", "tensorrt"]}, "libs: tensorrt .* alone"),
        ({"target": "cuda", "libs": ["tensorrt"], "data_layout": "NHWC"}, "only NCHW"),
        ({"target": "cuda", "libs": ["cudnn"], "nvcc": NVCC}, "nvcc: has no effect with `libs`"),
        ({"target": "cuda", "python": "venv/bin/python"}, "is not the name of a Python"),
        ({"target": "cuda", "kernel_layout": "HWIO"}, "kernel_layout: has no effect with"),
        ({"target": "cuda", "opt_level": 4}, "opt_level"),
    ],
)
def test_options_that_cannot_apply_are_refused(options, complaint):
    with pytest.raises(ConfigError, match=f"backends.mine.*{complaint}"):
        backend(**options)


@pytest.mark.parametrize(
    ("options", "precision", "device", "reason"),
    [
        ({}, "fp32", FACTS | {"gpu": None}, "no NVIDIA GPU"),
        (OWN, "fp32", facts(sm=53, cuda="10.2"), "needs CUDA 11.8 or newer"),
        (OWN, "fp16", facts(sm=52), "sm_52, has no FP16"),
        ({"libs": ["cudnn"]}, "fp32", FACTS, "wheel is built without cuDNN"),
        ({"libs": ["tensorrt"], **OWN}, "int8", FACTS, "no layer of a Q/DQ graph"),
    ],
)
def test_what_cannot_exist(options, precision, device, reason):
    assert reason in backend(target="cuda", **options).why_not(PRECISIONS[precision], device)


@pytest.mark.parametrize(
    ("options", "device", "missing"),
    [
        ({"nvcc": NVCC}, facts(cuda="12.6"), "wheel needs CUDA 13.0, and the device has 12.6"),
        ({"nvcc": NVCC, **OWN}, facts(cuda="12.6"), "13.0 is newer than the device's driver"),
        ({"nvcc": NVCC, **OWN}, facts(sm=72, cuda="12.2"), "cannot compile for sm_72"),
        ({"nvcc": __file__}, FACTS, "is not a program"),
        ({"nvcc": "/bin/true"}, FACTS, "does not tell its version"),
    ],
)
def test_missing_prerequisites_come_with_their_fix(options, device, missing):
    told = backend(target="cuda", **options).missing_prerequisite(device)
    assert missing in told
    assert "`device_nvcc" in told or "`python`" in told


@pytest.mark.parametrize(
    ("options", "device", "builds_on_device"),
    [
        ({"nvcc": NVCC}, FACTS, False),
        ({"device_nvcc": "nvcc", **OWN}, facts(sm=72, cuda="12.2"), True),
        ({"libs": ["cudnn", "cublas"], **OWN}, facts(cuda="12.6"), True),
    ],
)
def test_what_can_be_built(options, device, builds_on_device):
    configured = pickle.loads(pickle.dumps(backend(target="cuda", **options)))
    assert configured.why_not(FP16, device) is None
    assert configured.missing_prerequisite(device) is None
    assert configured.builds_on_device == builds_on_device
    assert configured.python == options.get("python")


def test_the_recipe_for_a_jetson_has_the_locked_versions():
    recipe, lock = ((LOCKS / name).read_text() for name in ("tvm.jetson.sh", "tvm.txt"))
    pinned = dict(re.findall(r"^(\w+)=(\S+)", recipe, re.M))
    assert f"apache-tvm=={pinned['version']} " in lock
    assert f"apache-tvm-ffi=={pinned['ffi_version']} " in lock
    assert f"'g{pinned['commit']}'" in (installed.package_folder("tvm") / "_version.py").read_text()
