"""The stand-ins are a check of the backend only if they refuse, and if mistakes show."""

import json
import signal
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

import support.nvidia
from edgebench.agent import probe
from edgebench.backends.tensorrt.logs.calibration import Cache, write_cache
from edgebench.backends.tensorrt.logs.console import read_console
from edgebench.backends.tensorrt.logs.exports import read_layers, read_profile, read_times
from edgebench.backends.tensorrt.logs.placement import read_placement
from edgebench.engine.environments import SCRIPTS
from support.nvidia import NvidiaStandIn

RUN_ENGINE = Path(support.nvidia.__file__).parent / "clients/run_engine.py"
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(0, 20, (1, 3, 4, 4)).astype(np.float32)
CONSTANTS = {
    "w": RANDOM.normal(size=(4, 3, 1, 1)).astype(np.float32),
    "m": RANDOM.normal(size=(64, 5)).astype(np.float32),
    "big": np.float32(0.5),
    "small": np.float32(0.02),
    "zero": np.int8(0),
    "three": np.int8(3),
    "unsigned": np.uint8(0),
    "b": np.ones(4, np.int32),
    "wide": np.int32(0),
}
HEAD = "r = Relu(c) f = Flatten(r) y = MatMul(f, m)"
PLAIN = f"c = Conv(x, w) {HEAD}"
QDQ = """xq = QuantizeLinear(x, big, {0}) xd = DequantizeLinear(xq, big, {0})
    wq = QuantizeLinear(w, small, zero) wd = DequantizeLinear(wq, small, zero) """
SYMMETRIC = QDQ.format("zero") + f"c = Conv(xd, wd) {HEAD}"
INT32_BIAS = QDQ.format("zero") + f"d = DequantizeLinear(b, big, wide) c = Conv(xd, wd, d) {HEAD}"
DETAILS = ("--exportLayerInfo=layers.json", "--profilingVerbosity=detailed")


class Board(NvidiaStandIn):
    def build(self, *flags, nodes=PLAIN, opset=11, result="float[1, 5]"):
        header = f'<ir_version: 7, opset_import: ["": {opset}]>'
        model = onnx.parser.parse_model(
            f"{header} g (float[1,3,4,4] x) => ({result} y) {{{nodes}}}"
        )
        for node in model.graph.node:
            node.name = node.output[0].upper()
        for name in set(CONSTANTS) & {name for node in model.graph.node for name in node.input}:
            model.graph.initializer.append(numpy_helper.from_array(np.array(CONSTANTS[name]), name))
        onnx.save(model, "model.onnx")
        self.last = self.run("trtexec", "--onnx=model.onnx", "--saveEngine=engine", *flags)
        Path("log").write_text(self.last.stderr + self.last.stdout)
        console = read_console(Path("log"))
        assert console.passed == (self.last.returncode == 0)
        return console

    def infer(self, *how):
        np.save("x.npy", X)
        return self.run(self.python, RUN_ENGINE, "engine", *how)

    def error(self, *how):
        """Of the engine's output, as a share of the largest value."""
        ran = self.infer(*how)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        (exact,) = onnxruntime.InferenceSession("model.onnx").run(None, {"x": X})
        return np.abs(np.load("y.npy") - exact).max() / np.abs(exact).max()


@pytest.fixture
def board(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *kind: Board(tmp_path / f"board {kind}".replace(":", ""), *kind)


def test_the_probe_finds_the_gpu_and_tensorrt(board, monkeypatch):
    nano = board("8.2", "nano")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(nano.libraries))
    assert probe.describe_gpu().items() >= {"sm": 53, "cuda": "10.2", "integrated": True}.items()
    ask = "from edgebench.agent.installed import *; print(*map(version, ['tensorrt', 'onnx']))"
    assert nano.run(nano.python, "-c", ask, cwd=SCRIPTS).stdout == "8.2.1.9 None\n"


@pytest.mark.parametrize(
    ("kind", "flags", "model", "message"),
    [
        (["7.1"], ["--timingCacheFile=t"], {}, "Unknown option: --timingCacheFile"),
        (["8.2"], ["--memPoolSize=workspace:64"], {}, "Unknown option"),
        (["10.3"], ["--workspace=64"], {}, "Unknown option"),
        (["11.0"], ["--fp16"], {}, "Unknown option"),
        (["8.2"], [], {"opset": 17}, "opsets 7 to 13"),
        (["7.1"], ["--int8"], {"nodes": SYMMETRIC}, "Q/DQ"),
        (["10.3"], [], {"nodes": SYMMETRIC}, "int8 is not configured"),
        (["8.5"], ["--int8"], {"nodes": QDQ.format("three") + PLAIN}, "symmetric"),
        (["8.5"], ["--int8"], {"nodes": QDQ.format("unsigned") + PLAIN}, "UINT8"),
        (["8.5"], ["--int8"], {"nodes": INT32_BIAS}, "Int32"),
        (["8.5"], ["--int8", "--useDLACore=0"], {"nodes": SYMMETRIC}, "explicit quantization"),
        (["8.5"], ["--useDLACore=0"], {}, "falling back to GPU is not enabled"),
        (["8.5", "orin-nano"], ["--useDLACore=0"], {}, "Cannot create DLA engine"),
        (["11.0"], ["--useDLACore=0"], {}, "Cannot create DLA engine"),
    ],
)
def test_trtexec_refuses(board, kind, flags, model, message):
    it = board(*kind)
    console = it.build(*flags, **model)
    assert not console.passed
    assert any(message in error.text for error in console.errors)
    assert message not in it.last.stdout
    assert not Path("engine").exists()


def test_mistakes_in_running_show(board):
    it = board("10.3")
    it.build("--skipInference")
    assert it.error("graph") < 1e-6
    for mistake, message in {
        "bindings": "no attribute 'get_binding_shape'",
        "short buffer": "cudaMemcpyAsync: cudaErrorInvalidValue",
        "wrong kind": "cudaMemcpyAsync: cudaErrorInvalidValue",
        "cut pointer": "cudaStreamSynchronize: cudaErrorIllegalAddress",
        "no wait": "cudaEventElapsedTime: cudaErrorNotReady",
    }.items():
        assert message in it.infer(mistake).stderr
    assert not np.load("y.npy").any()
    assert it.infer("read device memory").returncode == -signal.SIGSEGV
    assert "not compatible with this version" in board("8.5").infer().stdout
    assert "incompatible device" in board("10.3", "desktop").infer().stdout


def test_precision_and_scales_reach_the_outputs(board):
    it = board("8.5")
    it.build("--buildOnly", "--fp16")
    assert 1e-5 < it.error() < 2e-3
    ranges = {"x": 64, "c": 128, "r": 128, "f": 128, "y": 512}
    write_cache(Path("cache"), Cache("8.5.2", {name: top / 127 for name, top in ranges.items()}))
    it.build("--buildOnly", "--int8", "--calib=cache")
    assert 2e-3 < it.error() < 0.05
    Path("cache").write_text(Path("cache").read_text().replace("Entropy", "MinMax"))
    assert it.build("--buildOnly", "--int8", "--calib=cache").passed
    assert it.error() > 0.5


def test_an_output_of_varying_length_needs_an_allocator(board):
    it = board("8.5")
    it.build("--buildOnly", nodes="r = Relu(x) y = NonZero(r)", result="int64[4, n]")
    assert "Neither address or allocator" in it.infer().stdout


def test_layers_are_fused_and_have_their_own_precision(board):
    board("8.5").build("--buildOnly", "--int8", *DETAILS, nodes=SYMMETRIC)
    layers = {layer.name: layer.precision for layer in read_layers(Path("layers.json"))}
    assert (layers["w + WQ + C + R"], layers["Y"]) == ("int8", "fp32")


def test_what_the_dla_cannot_run_falls_back(board):
    it = board("8.5")
    it.build("--buildOnly", "--useDLACore=1", "--allowGPUFallback", *DETAILS)
    placement = read_placement(Path("log"))
    assert [entry.name for entry in placement.dla] == ["{ForeignNode[C...R]}"]
    assert [fallback.layer for fallback in placement.fallbacks] == ["F", "Y"]
    assert ("dla", "fp16") in {(x.device, x.precision) for x in read_layers(Path("layers.json"))}
    assert "no DLA core set" in it.infer().stdout
    assert it.error("dla") < 2e-3
    assert it.journal("load") == [{"event": "load", "dla_core": 1}]


def test_a_plugin_is_needed_to_build_and_to_load(board, tmp_path):
    it, nodes = board("8.5"), PLAIN.replace("Relu", "Rectify")
    plugin = str(it.plugin(tmp_path / "rectify.so", "Rectify", computes="Relu"))
    assert not it.build("--buildOnly", nodes=nodes).passed
    assert it.build("--buildOnly", f"--plugins={plugin}", nodes=nodes).passed
    assert "could not find plugin: Rectify" in it.infer().stdout
    assert it.infer(plugin).returncode == 0


def test_version_7_narrows_int64_and_prints_its_own_reports(board):
    it, nodes = board("7.1", "nano"), "f = Flatten(x) y = ArgMax<axis=1>(f)"
    exports = ("--dumpProfile", "--exportTimes=times", "--exportProfile=profile")
    console = it.build(*exports, nodes=nodes, result="int64[1, 1]")
    assert (console.version, console.summary.enqueue.mean_ms) == (None, None)
    assert len(console.profile.layers) == len(read_profile(Path("profile")).layers) == 2
    all_records = json.loads(Path("times").read_text())
    assert len(read_times(Path("times"), 200)) == console.timed_queries < len(all_records)
    assert it.error("bindings") == 0
    assert np.load("y.npy").dtype == np.int32


def test_without_the_gpu_a_dla_needs_its_own_layout(board):
    it, model = board("10.3"), {"nodes": "y = Conv(x, w)", "result": "float[1, 4, 4, 4]"}
    assert not it.build("--useDLACore=0", **model).passed
    formats = ("--inputIOFormats=fp16:chw16", "--outputIOFormats=fp16:chw16")
    np.pad(X[0].transpose(1, 2, 0), [(0, 0), (0, 0), (0, 13)]).astype(np.float16).tofile("x")
    assert it.build(
        "--useDLACore=0", *formats, "--loadInputs=x:x", "--exportOutput=y", **model
    ).passed
    y = np.reshape(json.loads(Path("y").read_text())[0]["values"], (4, 4, 16))[..., :4]
    assert np.allclose(y, X[0].transpose(1, 2, 0) @ CONSTANTS["w"][:, :, 0, 0].T, atol=0.2)
