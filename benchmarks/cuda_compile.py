"""Real networks compile for an AGX Orin's GPU, in the precision asked for. Nothing is run.

EDGEBENCH_DATA=/data .venv/bin/python benchmarks/cuda_compile.py FOLDER [MODEL/PRECISION ...]

Needs nvcc, and a linker for aarch64.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from common import PROJECT, Targets

sys.path.insert(0, str(PROJECT / "scripts"))
from edgebench.api.backend import BuildRequest
from edgebench.api.precision import PRECISIONS, USUAL_PRECISIONS
from edgebench.backends.tvm.cuda.build import build
from edgebench.backends.tvm.cuda.readback import macs_by_precision
from edgebench.backends.tvm.device.nvcc import CUBIN, SOURCE

ORIN = {"arch": "aarch64", "gpu": {"sm": 87, "multiprocessors": 16}}
STUDY = {
    "models": {
        "resnet50": {"source": "hf://timm/resnet50.a1_in1k"},
        "mobilenet-v3": {"source": f"{PROJECT}/examples/mobilenet.py:large", "weights": "random"},
        "yolov4": {
            "source": "$EDGEBENCH_DATA/models/yolov4.cfg",
            "weights": "random",
            "preprocess": {"size": 416},
        },
    },
    # The scales do not matter here.
    "precisions": {
        "fp32": {"use": "fp32"},
        "fp16": {"use": "fp16"},
        "int8": {"use": "int8", "calibration_size": 2},
    },
}
LEAST_SHARE = 0.9


def graph_of(variant: str) -> str:
    """ONNX Runtime's artifact is the graph that TVM would get."""
    return "results/{}/onnxruntime/{}/local/artifact".format(*variant.split("/"))


def compile_one(graph: Path, variant: str, targets: Targets) -> None:
    if not graph.exists():
        targets.check(variant, "no graph, for the reason above", "compiles", met=False)
        return
    precision, start = variant.partition("/")[2], time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        build(BuildRequest(graph, folder, ORIN, PRECISIONS[precision], {"target": "cuda"}))
        macs = macs_by_precision(folder, folder)
        kernels = (folder / SOURCE).read_text().count("__global__") // 2  # declared, then defined
        size = (folder / CUBIN).stat().st_size
    share, seconds = macs.get(precision, 0) / sum(macs.values()), time.monotonic() - start
    what = f"{variant}, {kernels} kernels, a cubin of {size / 1e6:.1f} MB, {seconds:.0f} s"
    measured = f"{share:.1%} of {sum(macs.values()) / 1e9:.2f} G MACs in {precision}"
    targets.check(what, measured, f"{LEAST_SHARE:.0%}", share >= LEAST_SHARE)


def main(folder: Path, variants: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "study.yaml").write_text(yaml.safe_dump(STUDY))
    snakemake = [sys.executable, "-m", "snakemake", "--snakefile", str(PROJECT / "Snakefile")]
    graphs = [*map(graph_of, variants)]
    subprocess.run([*snakemake, *graphs, "--configfile", "study.yaml"], cwd=folder, check=True)
    targets = Targets()
    for variant, graph in zip(variants, graphs, strict=True):
        compile_one(folder / graph / "model.onnx", variant, targets)
    targets.exit()


if __name__ == "__main__":
    every = [f"{model}/{precision}" for model in STUDY["models"] for precision in USUAL_PRECISIONS]
    main(Path(sys.argv[1]).absolute(), sys.argv[2:] or every)
