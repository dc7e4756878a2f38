"""Runs dense networks with numpy alone. The Snakefile loads this, so it imports nothing heavy."""

from pathlib import Path

from edgebench.api.backend import Backend, RuntimePackage
from edgebench.api.plugins import Ref
from edgebench.api.precision import FP16, FP32
from edgebench.quantization.recipes import ONNX_ROUNDINGS, cpu_recipe

BACKEND = Backend(
    name="numpy",
    environment="edgebench_example/lock.txt",
    packages=(RuntimePackage("numpy", wheel="numpy"),),
    compiler=Ref("edgebench_example.build"),
    runtime=Ref("edgebench_example.runtime"),
    inspector=Ref("edgebench_example.readback"),
    profile_reader=Ref("edgebench_example.readback"),
    rounding_reader=ONNX_ROUNDINGS,
    precisions=(FP32, FP16),
    recipe=cpu_recipe,
    target_facts=(),  # one artifact serves every device
    options_schema=Path(__file__).with_name("options.json"),
)
