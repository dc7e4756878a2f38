"""The TVM backend, on tiny graphs, against ONNX Runtime."""

import os
import platform
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from edgebench.backends.tvm import readback, runtime
from edgebench.backends.tvm.build import build, compile_graph
from edgebench.backends.tvm.cpu import Cpu
from edgebench.backends.tvm.linker import find_linker
from edgebench.errors import Failed, Unsupported

HOST = {"arch": platform.machine(), "isa": Path("/proc/cpuinfo").read_text().split()}
AVX2 = ["sse4_2", "avx", "avx2", "fma", "f16c"]
AVX512 = [*AVX2, "avx512f", "avx512bw", "avx512vl", "avx512dq"]
PRECISIONS = ["fp32", "fp16", "int8"]
STEP = 1 / 32  # The scale of every quantized activation.


class Net:
    """Writes a graph in one of the three forms that the backend is given."""

    def __init__(self, precision="fp32", seed=0, largest_weight=63):
        self.precision, self.largest_weight = precision, largest_weight
        self.random = np.random.default_rng(seed)
        self.nodes, self.initializers, self.feeds = [], [], {}

    def node(self, op, *inputs, **attributes):
        name = f"{len(self.nodes)}/{op}:0"
        self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def constant(self, value, dtype=None):
        dtype = dtype or ("float16" if self.precision == "fp16" else "float32")
        name = f"constant{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def input(self, *shape):
        name = f"{len(self.feeds)}/input:0"
        self.feeds[name] = self.random.normal(size=shape).astype("float32")
        if self.precision == "fp16":
            return self.node("Cast", name, to=TensorProto.FLOAT16)
        return self.quantized(name)

    def quantized(self, name):
        if self.precision != "int8":
            return name
        encoding = self.constant(STEP), self.constant(117, "uint8")
        return self.node(
            "DequantizeLinear", self.node("QuantizeLinear", name, *encoding), *encoding
        )

    def op(self, op, *inputs, **attributes):
        return self.quantized(self.node(op, *inputs, **attributes))

    def weights(self, *shape, axis=0):
        spread = (shape[axis] / np.prod(shape)) ** 0.5
        if self.precision != "int8":
            return self.constant(self.random.normal(0, spread, shape))
        values = self.random.integers(-self.largest_weight, self.largest_weight + 1, shape)
        scales = self.random.uniform(1, 2, shape[axis]) * spread / self.largest_weight
        stored = self.constant(values, "int8"), self.constant(scales)
        return self.node("DequantizeLinear", *stored, axis=axis)

    def bias(self, size):
        if self.precision != "int8":
            return self.constant(self.random.normal(0, 0.3, size))
        values = self.constant(self.random.integers(-300, 300, size), "int32")
        return self.node("DequantizeLinear", values, self.constant(0.001))

    def conv(self, source, *shape, **attributes):
        return self.op("Conv", source, self.weights(*shape), self.bias(shape[0]), **attributes)

    def save(self, folder, *outputs):
        if self.precision == "fp16":
            outputs = [self.node("Cast", name, to=TensorProto.FLOAT) for name in outputs]
        describe = helper.make_tensor_value_info
        graph = helper.make_graph(
            self.nodes,
            "net",
            [describe(name, TensorProto.FLOAT, x.shape) for name, x in self.feeds.items()],
            [describe(name, TensorProto.FLOAT, None) for name in outputs],
            self.initializers,
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
        onnx.save(model, folder / "net.onnx")
        return folder / "net.onnx"


@dataclass
class Built:
    folder: Path
    session: runtime.Session

    @classmethod
    def of(cls, graph, facts=HOST):
        folder = Path(mkdtemp(dir=graph.parent))
        build(graph, folder, facts)
        return cls(folder, runtime.Session(folder, threads=2))

    def macs(self):
        evidence = Path(mkdtemp(dir=self.folder.parent))
        self.session.write_evidence(evidence, {})
        return readback.macs_by_precision(evidence, self.folder)


def check(net, folder, *outputs, facts=HOST):
    """Builds the net and compares it with ONNX Runtime, which runs the graph as it is written."""
    graph = net.save(folder, *outputs)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    reference = onnxruntime.InferenceSession(graph, options)
    built = Built.of(graph, facts)
    actual = built.session.run(net.feeds)
    assert list(actual) == [output.name for output in reference.get_outputs()]
    for name, expected in zip(actual, reference.run(None, net.feeds), strict=True):
        tolerance = {"fp32": 2e-5, "fp16": 1e-2, "int8": 1.01 * STEP}[net.precision]
        np.testing.assert_allclose(actual[name], expected, atol=tolerance, strict=True)
        if net.precision == "int8":  # Only a value halfway between two steps may differ.
            assert np.sum(abs(actual[name] - expected) > STEP / 2) <= 1 + expected.size / 50
    return built


def random_convolution(net):
    def draw(low, high, size=None):
        return net.random.integers(low, high + 1, size).tolist()

    rank = int(net.random.choice([1, 2, 2, 2, 2, 3]))
    groups, inputs, outputs = [
        (1, draw(1, 21), draw(1, 90)),
        (draw(2, 3), draw(1, 9), draw(1, 27)),
        (draw(2, 70), 1, 1),
    ][draw(0, 2)]
    size, dilations = draw(1, 3, rank), draw(1, 2, rank)
    extents = [(k - 1) * d + draw(1, 24 // rank) for k, d in zip(size, dilations, strict=True)]
    source = net.input(draw(1, 3), groups * inputs, *extents)
    geometry = {"strides": draw(1, 3, rank), "pads": draw(0, 2, 2 * rank), "dilations": dilations}
    return net.conv(source, groups * outputs, inputs, *size, group=groups, **geometry)


def classifier(net):
    """Has a stem, a shortcut, a depthwise layer, a gate, both poolings and a dense layer."""
    x = net.op("Transpose", net.input(1, 16, 16, 3), perm=[0, 3, 1, 2])
    x = net.conv(x, 24, 3, 3, 3, pads=[1] * 4)
    x = net.op("Pad", x, net.constant([0, 0, 1, 1, 0, 0, 1, 1], "int64"))
    x = net.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2])
    for _ in range(2):
        x = net.op("Relu", net.op("Add", x, net.conv(x, 24, 24, 1, 1)))
    x = net.op("HardSwish", net.conv(x, 24, 1, 3, 3, group=24, pads=[1] * 4))
    x = net.op("Mul", x, net.op("Sigmoid", net.op("ReduceMean", x, axes=[2, 3])))
    x = net.op("Flatten", net.op("GlobalAveragePool", x))
    return net.op("Gemm", x, net.weights(500, 24), net.bias(500), transB=1)


CLASSIFIER_MACS = 256 * 24 * 27 + 2 * 64 * 24 * 24 + 64 * 24 * 9 + 500 * 24


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("seed", range(2))
def test_random_convolutions(tmp_path, precision, seed):
    net = Net(precision, seed=[seed, PRECISIONS.index(precision)], largest_weight=(63, 127)[seed])
    built = check(net, tmp_path, *(random_convolution(net) for _ in range(10)))
    assert list(built.macs()) == ["int8" if precision == "int8" else "fp32"]


@pytest.mark.parametrize(
    ("precision", "computed_in"), [("fp32", "fp32"), ("fp16", "fp32"), ("int8", "int8")]
)
def test_classifier_and_its_readback(tmp_path, precision, computed_in):
    net = Net(precision)
    assert check(net, tmp_path, classifier(net)).macs() == {computed_in: CLASSIFIER_MACS}


@pytest.mark.parametrize(("precision", "weight_bytes"), [("fp32", 4), ("fp16", 2), ("int8", 1)])
def test_weights_keep_their_width(tmp_path, precision, weight_bytes):
    net = Net(precision)
    product = net.op("MatMul", net.input(2, 3, 1000), net.weights(1000, 1000, axis=1))
    size = sum(file.stat().st_size for file in check(net, tmp_path, product).folder.iterdir())
    assert size == pytest.approx(weight_bytes * 1e6, rel=0.12)


class UnsignedNet(Net):
    """Weights as in TFLite's uint8 models: one scale, and a zero point anywhere."""

    def weights(self, *shape, axis=0):
        zero_point = self.random.integers(40, 216)
        values = self.constant(self.random.integers(0, 256, shape), "uint8")
        scale = self.constant(shape[axis] / np.prod(shape) / 100)
        return self.node("DequantizeLinear", values, scale, self.constant(zero_point, "uint8"))


@pytest.mark.parametrize("isa", [HOST["isa"], []], ids=["host", "portable"])
def test_weights_with_a_zero_point_are_multiplied_as_integers(tmp_path, isa):
    net = UnsignedNet("int8", seed=1)
    x = net.conv(net.input(1, 7, 6, 6), 20, 7, 3, 3, pads=[1] * 4)
    outputs = x, net.conv(x, 20, 1, 3, 3, group=20), random_convolution(net)
    assert list(check(net, tmp_path, *outputs, facts={**HOST, "isa": isa}).macs()) == ["int8"]


def test_readback_counts_operators_that_stay_in_float(tmp_path):
    net = Net("int8")
    rows = net.op("MatMul", net.input(40, 8), net.weights(8, 30, axis=1))
    product = net.op("MatMul", rows, net.input(30, 20))
    assert check(net, tmp_path, product).macs() == {"int8": 40 * 8 * 30, "fp32": 40 * 30 * 20}


@pytest.mark.parametrize("precision", PRECISIONS)
def test_operators_without_a_kernel(tmp_path, precision):
    net = Net(precision)
    x = net.conv(net.input(2, 4, 24, 20), 6, 4, 2, 3, auto_pad="SAME_LOWER")
    joined = net.op("Concat", x, net.op("Tanh", x), net.input(2, 1, 24, 20), axis=1)
    doubled = net.constant([1, 1, 2, 2], "float32")
    check(
        net,
        tmp_path,
        x,
        net.op("Resize", joined, "", doubled, mode="nearest"),
        net.op("Softmax", joined, axis=1),
        net.op("Add", x, net.constant(net.random.normal(size=20))),
        net.op("ConvTranspose", x, net.weights(6, 3, 2, 2, axis=1), strides=[2, 2]),
        net.op("AveragePool", x, kernel_shape=[3, 3], pads=[1] * 4),
    )


def test_epilogues_and_pool_borders(tmp_path):
    net = Net()
    x = net.input(2, 5, 7, 8)
    wide = net.op("Mul", net.conv(x, 19, 5, 1, 1), net.constant(60))
    slopes = net.constant(net.random.normal(size=(19, 1, 1)))
    rows = net.input(6, 4)
    check(
        net,
        tmp_path,
        net.op("Sigmoid", wide),
        net.op("PRelu", net.conv(x, 19, 5, 3, 3), slopes),
        net.op("Clip", net.op("LeakyRelu", net.conv(x, 3, 5, 1, 1)), "", net.constant(0.5)),
        net.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, ceil_mode=1),
        net.op("Gemm", rows, net.weights(6, 9), net.input(4, 9), transA=1, alpha=0.5, beta=2.0),
    )


def test_smooth_activations_are_precise_at_every_magnitude(tmp_path):
    net = Net()
    x = net.input(1, 1, 2, 400)
    net.feeds[x][:] = np.outer([1, -1], np.geomspace(1e-6, 200, 400))
    exact = net.feeds[x].astype(float)
    expected = {
        net.op(op, net.op("Conv", x, net.constant(np.ones((1, 1, 1, 1))))): values
        for op, values in [
            ("Tanh", np.tanh(exact)),
            ("Softplus", np.logaddexp(exact, 0)),
            ("Sigmoid", 1 / (1 + np.exp(-exact))),
        ]
    }
    actual = Built.of(net.save(tmp_path, *expected)).session.run(net.feeds)
    for name, values in expected.items():
        np.testing.assert_allclose(actual[name], values, rtol=1e-6, atol=1e-37)


def test_slices_follow_the_layout(tmp_path):
    net = Net()
    x = net.conv(net.input(2, 3, 6, 8), 10, 3, 1, 1)
    starts, ends, axes, steps = (
        net.constant(v, "int64") for v in ([1, 4], [8, 9], [-1, 1], [2, 1])
    )
    check(net, tmp_path, net.conv(net.op("Slice", x, starts, ends, axes, steps), 4, 5, 1, 1))


def test_shapes_that_depend_on_the_data(tmp_path):
    net = Net()
    corners = net.op("Sigmoid", net.input(1, 12, 2))
    boxes = net.op("Concat", corners, net.op("Add", corners, net.constant(1)), axis=2)
    limits = net.constant([5], "int64"), net.constant([0.5])
    kept = net.op("NonMaxSuppression", boxes, net.op("Sigmoid", net.input(1, 2, 12)), *limits)
    check(net, tmp_path, net.op("Cast", kept, to=TensorProto.FLOAT))


def test_outputs_outlive_the_next_run(tmp_path):
    net = Net()
    x = net.input(2, 3)
    session = check(net, tmp_path, net.op("Relu", x), net.op("Flatten", x, axis=0)).session
    first = session.run(net.feeds)
    kept = {name: array.copy() for name, array in first.items()}
    session.run({x: -net.feeds[x]})
    np.testing.assert_equal(first, kept)
    with pytest.raises(ValueError, match="shape"):
        session.run({x: net.feeds[x][:1]})


def test_threads_are_honoured_within_the_affinity_mask(tmp_path):
    net = Net()
    built = Built.of(net.save(tmp_path, net.conv(net.input(1, 16, 32, 32), 32, 16, 3, 3)))
    script = f"""
import os, pathlib, sys, numpy
from edgebench.backends.tvm import runtime
mask = {{max(os.sched_getaffinity(0))}}
os.sched_setaffinity(0, mask)
before = set(os.listdir("/proc/self/task"))
session = runtime.Session(pathlib.Path({str(built.folder)!r}), threads=3)
session.run({{"0/input:0": numpy.ones((1, 16, 32, 32), "float32")}})
workers = set(os.listdir("/proc/self/task")) - before
assert len(workers) == 2
assert all(os.sched_getaffinity(int(thread)) == mask for thread in [0, *workers])
assert "tvm" not in sys.modules and "apache-tvm" in runtime.versions()
"""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script], check=True, env=environment)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("lanes", [4, 16])
def test_other_vector_widths(tmp_path, monkeypatch, precision, lanes):
    """On a CPU with no extensions, where LLVM splits the vectors that are too wide."""
    monkeypatch.setattr(Cpu, "lanes", lanes)
    net = Net(precision)
    convolutions = [random_convolution(net) for _ in range(2)]
    check(net, tmp_path, *convolutions, facts={**HOST, "isa": []})


@pytest.mark.parametrize(
    ("arch", "isa", "precision", "instruction"),
    [
        ("x86_64", AVX512, "fp16", "vfmadd.*zmm"),
        ("x86_64", AVX512, "int8", "vpmaddubsw.*zmm"),
        ("x86_64", [*AVX512, "avx512_vnni"], "int8", "vpdpbusd.*zmm"),
        ("x86_64", [*AVX2, "avx_vnni"], "int8", "vpdpbusd.*ymm"),
        ("aarch64", ["asimd"], "fp16", "fmla"),
        ("aarch64", ["asimd"], "int8", "mla"),
        ("aarch64", ["asimd", "asimddp"], "int8", "sdot"),
    ],
)
def test_other_cpus_get_their_instructions(tmp_path, arch, isa, precision, instruction):
    net = Net(precision)
    x = net.conv(net.input(1, 3, 9, 9), 70, 3, 3, 3, pads=[1] * 4)
    graph = net.save(tmp_path, net.conv(x, 70, 1, 3, 3, group=70))
    compiled = compile_graph(graph, Cpu(arch, frozenset(isa)))
    assert re.search(instruction, compiled.executable.mod.imports[0].inspect_source("asm"))
    precisions = {function["precision"] for function in compiled.description["functions"]}
    assert precisions == {"int8" if precision == "int8" else "fp32"}


def test_unsupported_operator(tmp_path):
    net = Net()
    graph = net.save(tmp_path, net.op("Det", net.input(3, 3)))
    with pytest.raises(Unsupported, match="lacks the operator Det"):
        Built.of(graph)


@pytest.mark.parametrize("variable", ["PATH", "CXX", "CC"])
def test_missing_linker(tmp_path, monkeypatch, variable):
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv(variable, str(tmp_path / "nowhere"))
    assert find_linker() is None
    with pytest.raises(Failed, match=r"apt install g\+\+"):
        build(tmp_path / "unread.onnx", tmp_path, HOST)
