"""TVM with `libs`, built by a fake for the user's own build on the made-up GPU."""

import json

import pytest

from edgebench.api.backend import BuildRequest
from edgebench.api.precision import PRECISIONS
from edgebench.backends.tvm.cuda import libraries, readback
from edgebench.backends.tvm.cuda.build import build, lower
from edgebench.backends.tvm.cuda.settings import Settings
from edgebench.backends.tvm.device import cuda_compiler
from edgebench.devices.connection import connect
from edgebench.errors import Failed, Unsupported
from edgebench.stages.compile_on_device import DeviceBuilder
from support.cuda_on_cpu import FACTS, NVCC, CudaOnCpu
from support.cuda_on_cpu.own_build import python_with
from support.tvm_nets import CLASSIFIER_MACS, Net, assert_like_reference, classifier

pytestmark = pytest.mark.slow


@pytest.fixture
def check(tmp_path):
    def run(net, outputs, libs):
        graph, artifact = net.save(tmp_path, *outputs), tmp_path / "artifact"
        python = python_with(tmp_path / "own", *libs)
        options = {"target": "cuda", "libs": libs, "device_nvcc": NVCC}
        artifact.mkdir()
        with connect() as host:
            device = DeviceBuilder(
                host, {"python": str(python), "runtime": "edgebench.backends.tvm.runtime"}
            )
            built = build(
                BuildRequest(
                    graph, artifact, FACTS, PRECISIONS[net.precision], options, device=device
                )
            )
        assert_like_reference(net, graph, CudaOnCpu(tmp_path).run(artifact, net.feeds, python)[0])
        placed = readback.placement(artifact, artifact)
        return built, readback.macs_by_precision(artifact, artifact), placed

    return run


def test_cudnn_and_cublas_take_what_they_can(check):
    net = Net()
    x = net.op(
        "Relu", net.conv(net.input(1, 3, 8, 8), 4, 3, 3, 3, pads=[0, 1, 1, 2], strides=[2, 1])
    )
    x = net.op("Add", net.op("Conv", x, net.weights(4, 1, 3, 3), group=4, pads=[1] * 4), x)
    x = net.op("Gemm", net.op("Flatten", x), net.weights(5, 144), net.bias(5), transB=1)
    line = net.conv(net.input(1, 2, 9), 3, 2, 3)
    net.nodes[-1].name = "line"
    built, macs, placed = check(net, [x, line], ["cudnn", "cublas"])
    taken, left = 144 * (27 + 9 + 5), 7 * 3 * 6
    assert macs == {"fp32": taken + left}
    assert placed["accelerator"] == "cuDNN and cuBLAS"
    assert placed["offload_share"] == pytest.approx(taken / (taken + left))
    assert list(placed["fallback"]) == ["line"]
    assert (placed["told"]["cuDNN subgraphs"], placed["told"]["cuBLAS subgraphs"]) == (2, 1)
    assert built["tf32"]


def test_tensorrt_builds_its_engines_once_and_keeps_their_precision_to_itself(check, tmp_path):
    net = Net("fp16")
    x = net.op("Relu", net.conv(net.input(1, 3, 8, 8), 4, 3, 3, 3))
    _, macs, placed = check(net, [x], ["tensorrt"])
    assert macs == {}
    assert (placed["offload_share"], placed["told"]["TensorRT subgraphs"]) == (1, 1)
    options = json.loads((tmp_path / "own/engines").read_text())
    assert options == {"build_at_compile_time": True, "use_fp16": True}


@pytest.mark.parametrize(
    ("options", "layout"),
    [
        ({"libs": ["cudnn", "cublas"]}, "NHWC"),
        ({"libs": ["cudnn", "cublas"], "data_layout": "NCHW"}, "NCHW"),
    ],
)
def test_every_product_of_a_classifier_is_handed_over(tmp_path, options, layout):
    net = Net("fp16")
    lowered = lower(net.save(tmp_path, classifier(net)), FACTS, Settings.of(options))
    functions = lowered.description["functions"]
    assert sum(each["macs"] for each in functions if "library" in each) == CLASSIFIER_MACS
    scripts = [each.script() for each in libraries.offloaded(lowered.module).values()]
    convolutions = [script for script in scripts if "conv2d" in script]
    assert len(convolutions) == 3
    assert all(f'data_layout="{layout}"' in each and "R.add" in each for each in convolutions)


def test_cublas_gets_no_scalar_as_a_bias_and_no_permutation_as_a_transpose(tmp_path):
    net = Net()
    keys = net.op("Transpose", net.input(4, 2, 3), perm=[1, 2, 0])
    x = net.op("Add", net.op("MatMul", net.input(2, 5, 3), keys), net.constant([2]))
    lowered = lower(net.save(tmp_path, x), FACTS, Settings.of({"libs": ["cublas"]}))
    (function,) = libraries.offloaded(lowered.module).values()
    assert '"Composite": "cublas.matmul"' in function.script()


class FakeBuilder:
    def __init__(self, answer):
        self.work = lambda *_, **arguments: answer(**arguments)


def test_a_build_that_does_not_fit_is_named(tmp_path):
    def refused(answer):
        net = Net()
        graph = net.save(tmp_path, net.op("Relu", net.input(2, 3)))
        options = {"target": "cuda", "libs": ["cublas", "cudnn"]}
        build(BuildRequest(graph, tmp_path, FACTS, options=options, device=FakeBuilder(answer)))

    def wheel(libs):
        return cuda_compiler.inspect(tmp_path, libs)

    with pytest.raises(Unsupported, match=r"built without cuDNN and cuBLAS; build TVM"):
        refused(wheel)
    with pytest.raises(Failed, match=r"TVM 0\.20\.0 cannot read"):
        refused(lambda libs: {"missing": [], "version": "0.20.0"})
    with pytest.raises(Unsupported, match="no layer of this graph"):
        refused(lambda libs: wheel(libs) | {"missing": []})
