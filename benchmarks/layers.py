"""On the CPU backends, the layers add up to the profiled run and hold the network's MACs.

EDGEBENCH_DATA=/data python benchmarks/layers.py FOLDER [MODEL | BACKEND | PRECISION]...
"""

import json
import sys
from collections.abc import Collection
from itertools import product
from pathlib import Path
from platform import machine

from common import Targets, run_study
from edgebench.api.facts import Facts
from edgebench.api.precision import PRECISIONS
from edgebench.backends.registry import BACKENDS

SHIPPED = "$EDGEBENCH_DATA/models"
MODELS = {
    "resnet18": "hf://timm/resnet18.a1_in1k",
    "yolox-nano": f"{SHIPPED}/yolox_nano.onnx",
    "resnet8-h5": f"{SHIPPED}/pretrainedResnet.h5",
    "vww-tflite": f"{SHIPPED}/vww_96_float.tflite",
    "mobilenet-v3-small": f"{SHIPPED}/mobilenet_v3_small_1.0_224.uint8.tflite",
}
QUANTIZED = {"mobilenet-v3-small"}  # which has no other precision
ON_CPU = {name: each for name, each in BACKENDS.items() if each.packages[0].wheel}
HOST: Facts = {"arch": machine(), "cpu": "", "isa": Path("/proc/cpuinfo").read_text().split()}
MOST_GAP, LEAST_ATTRIBUTED = 0.1, 0.99


def write_config(file: Path, models: list[str]) -> None:
    config = {
        "models": {name: {"source": MODELS[name]} for name in models},
        "backends": list(ON_CPU),
        # The inputs are random, so more of them would only take longer.
        "precisions": {name: {"use": name} for name in PRECISIONS}
        | {"int8": {"use": "int8", "calibration_size": 4}},
    }
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(config))


def check(variant: str, results: Path, targets: Targets) -> None:
    file = results / variant / "profile/layers.json"
    if not file.exists():
        targets.check(variant, f"no profile; see {results}/_logs", "a profile", False)
        return
    found = json.loads(file.read_text())
    share, attributed = found["layers_ms"] / found["run_ms"], found["attributed_macs"]
    summed = f"{share:.1%} of {found['run_ms']:.2f} ms"
    targets.check(f"{variant} time", summed, f"within {MOST_GAP:.0%}", abs(share - 1) <= MOST_GAP)
    is_enough = attributed >= LEAST_ATTRIBUTED
    targets.check(f"{variant} MACs", f"{attributed:.1%}", f"{LEAST_ATTRIBUTED:.0%}", is_enough)


def main(folder: Path, wanted: set[str]) -> None:
    def chosen(names: Collection[str]) -> list[str]:
        return [name for name in names if name in wanted] or list(names)

    if unknown := wanted - {*MODELS, *ON_CPU, *PRECISIONS}:
        sys.exit(f"no such model, backend or precision: {', '.join(sorted(unknown))}")
    variants = [
        f"{model}/{backend}/{precision}/local"
        for model, backend, precision in product(chosen(MODELS), chosen(ON_CPU), chosen(PRECISIONS))
        if (precision == "int8" or model not in QUANTIZED)
        and not ON_CPU[backend].why_not(PRECISIONS[precision], HOST)
    ]
    write_config(folder / "study.json", chosen(MODELS))
    run_study(folder, folder / "study.json", *(f"results/{each}/layers.csv" for each in variants))
    targets = Targets()
    for variant in variants:
        check(variant, folder / "results", targets)
    targets.exit()


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), set(sys.argv[2:]))
