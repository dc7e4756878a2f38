"""Old releases' profiles, loops, quantized sources, and the GPU providers' fake."""

import json
import subprocess
from functools import partial

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx.helper import make_node

from edgebench.analysis.layers.network import Network
from edgebench.backends.onnxruntime.device import kernel_times
from edgebench.backends.onnxruntime.device.providers import SETTINGS
from edgebench.backends.onnxruntime.gpu import profile as gpu
from edgebench.backends.onnxruntime.profile import clue_of, read_profile
from edgebench.backends.onnxruntime.runtime import Session
from edgebench.engine import environments
from edgebench.errors import Failed
from edgebench.files import read_json, write_json
from support import networks, onnx_files
from support.ort_gpu import python_with_gpu_build
from support.ort_gpu.partition import CUDA, LAUNCH_US, NODE_US, TENSORRT

INPUTS = {"x": np.ones((1, 3, 8, 8), np.float32)}
PROFILE_ON_GPU = """
import importlib, pathlib, sys, numpy
folder = pathlib.Path(sys.argv[2])
session = importlib.import_module("edgebench.backends.onnxruntime.device." + sys.argv[1]).Session
session(folder, 1).write_profile(folder, {"x": numpy.ones((1, 3, 8, 8), "f")}, 2)
"""


def saved(model, folder):
    for number, node in enumerate(model.graph.node):
        node.name = f"{node.op_type}_{number}"
    return Network(networks.save(model, folder / "model.onnx"))


def products(profile, network):
    return {n: layer.precision for layer in profile.layers for n in layer.nodes if network.macs[n]}


@pytest.mark.parametrize(
    ("build", "precision"),
    [
        (onnx_files.residual_net, "fp32"),
        (partial(onnx_files.qdq_net, signed=False), "int8"),
        (onnx_files.qoperator_net, "int8"),
        (onnx_files.dynamic_net, "int8"),
    ],
)
def test_products_are_found_with_and_without_types_in_the_profile(tmp_path, build, precision):
    network = saved(build(), tmp_path)
    Session(tmp_path, 1).write_profile(tmp_path, INPUTS, 2)
    found = products(read_profile(tmp_path, tmp_path, network), network)
    assert found.keys() == {name for name, macs in network.macs.items() if macs}
    assert precision in found.values()
    timed = read_json(tmp_path / kernel_times.FILE)
    for kernel in timed["kernels"]:
        del kernel["input_type_shape"], kernel["output_type_shape"]
    write_json(tmp_path / kernel_times.FILE, timed)
    assert products(read_profile(tmp_path, tmp_path, network), network) == found


@pytest.mark.parametrize(
    "name", ["fused Conv_3", "Conv_3_nhwc", "Conv_3_quant_token_12", "e_nchwc", "e_bn_nchwc"]
)
def test_a_kernel_is_known_under_the_names_of_other_releases(tmp_path, name):
    network = saved(onnx_files.residual_net(), tmp_path)
    assert clue_of(make_node("Conv", [], ["new"], name), network).node == "Conv_3"


def test_the_body_of_a_branch_is_not_counted_twice(tmp_path):
    def branch(op):
        result = helper.make_tensor_value_info(op, TensorProto.FLOAT, [1, 3, 8, 8])
        return helper.make_graph([make_node(op, ["x"], [op], op)], op, [], [result])

    nodes = [
        make_node("ReduceMax", ["x"], ["most"], keepdims=0),
        make_node("Cast", ["most"], ["any"], to=TensorProto.BOOL),
        make_node("If", ["any"], ["y"], then_branch=branch("Sin"), else_branch=branch("Cos")),
    ]
    network = saved(networks.model(nodes, {"x": [1, 3, 8, 8]}, {"y": [1, 3, 8, 8]}), tmp_path)
    Session(tmp_path, 1).write_profile(tmp_path, INPUTS, 2)
    layers = read_profile(tmp_path, tmp_path, network).layers
    assert [layer.nodes for layer in layers] == [("ReduceMax_0",), ("Cast_1",), ("If_2",)]


class Recorded:
    """A session whose one kernel took these microseconds."""

    def __init__(self, file, times):
        kernel = {"name": "a_kernel_time", "args": {"op_name": "Conv"}}
        runs = [(kernel | {"dur": each}, {"name": "model_run"}) for each in times]
        file.write_text(json.dumps([event for run in runs for event in run]))
        self.run, self.end_profiling = lambda *_: None, lambda: file


def test_the_mean_leaves_out_the_warm_up(tmp_path):
    times = [9000] * kernel_times.WARM_UP_RUNS + [1000, 2000]
    kernel_times.write(Recorded(tmp_path / "raw", times), tmp_path, {}, 2)
    assert read_json(tmp_path / kernel_times.FILE)["kernels"][0]["time_ms"] == 1.5
    with pytest.raises(Failed, match="recorded 5 of 6 runs"):
        kernel_times.write(Recorded(tmp_path / "raw", times), tmp_path, {}, 3)


def profile_on_gpu(folder, providers, version, declines):
    network = saved(onnx_files.residual_net(), folder)
    write_json(folder / SETTINGS, {name: {} for name in providers})
    python = python_with_gpu_build(folder / "own", version, declines=declines)
    module = "tensorrt" if TENSORRT in providers else "cuda"
    command = [python, "-c", PROFILE_ON_GPU, module, folder]
    subprocess.run(command, env=environments.child_variables(), check=True)
    return gpu.read_profile(folder, folder, network), network


def test_cuda_kernels_are_timed_to_their_end_and_placed(tmp_path):
    profile, _ = profile_on_gpu(tmp_path, [CUDA], "1.16.3", {CUDA: ["Sigmoid"]})
    layers = {layer.name: layer for layer in profile.layers}
    assert layers["Conv_3"].time_ms == pytest.approx((LAUNCH_US + NODE_US) / 1000)
    assert (layers["Conv_3"].nodes, layers["Conv_3"].precision) == (("Conv_3",), "fp32")
    assert [name for name in layers if layers[name].placement == "CPU"] == ["Sigmoid_5"]
    assert [name for name in layers if layers[name].only_moves_data] == ["Memcpy"]


def test_an_engine_is_one_layer_with_the_nodes_on_its_side_of_a_fallback(tmp_path):
    profile, network = profile_on_gpu(tmp_path, [TENSORRT, CUDA], "1.10.0", {TENSORRT: ["Sigmoid"]})
    nodes = tuple(network.nodes)
    assert [(layer.nodes, layer.op, layer.precision) for layer in profile.layers] == [
        (nodes[:5], "TensorRT engine", None),
        (("Sigmoid_5",), None, None),
        (nodes[6:], "TensorRT engine", None),
    ]
