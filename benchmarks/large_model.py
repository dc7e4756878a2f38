"""A model of 2.2 GB, past what one ONNX file holds, on every backend.

python benchmarks/large_model.py FOLDER

Needs about 25 GB of disk in FOLDER, which can be deleted afterwards.
"""

import json
import resource
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

from common import Targets, read_rows, run_study

WIDTH, LAYERS = 4096, 33
WEIGHT_BYTES = 4 * WIDTH * WIDTH * LAYERS
STUDY = {
    "models": {"large": {"source": "large.onnx"}},
    "backends": ["onnxruntime", "litert", "tvm"],
    "timing": {"rounds": 2, "seconds": 1},
}
LEAST_DB = {"fp32": 80, "fp16": 40, "int8": 10}


def write_model(folder: Path) -> None:
    generator, nodes, weights = np.random.default_rng(0), [], []
    with (folder / "weights.bin").open("wb") as file:
        for layer in range(LAYERS):
            values = (generator.random((WIDTH, WIDTH), np.float32) - 0.5) * (12 / WIDTH) ** 0.5
            tensor = TensorProto(name=f"w{layer}", data_type=TensorProto.FLOAT, dims=values.shape)
            tensor.data_location = TensorProto.EXTERNAL
            place = {"location": "weights.bin", "offset": file.tell(), "length": values.nbytes}
            for key, value in place.items():
                tensor.external_data.add(key=key, value=str(value))
            file.write(values.data)
            weights.append(tensor)
            nodes.append(helper.make_node("MatMul", [f"x{layer}", tensor.name], [f"x{layer + 1}"]))
    first, last = (
        helper.make_tensor_value_info(f"x{layer}", TensorProto.FLOAT, ["batch", WIDTH])
        for layer in (0, LAYERS)
    )
    graph = helper.make_graph(nodes, "large", [first], [last], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, folder / "large.onnx")


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "large.onnx").exists():
        write_model(folder)
    (folder / "study.yaml").write_text(json.dumps(STUDY))
    run_study(folder, folder / "study.yaml", "--cores", "1")
    targets = Targets()
    for row in read_rows(folder):
        variant, precision = f"{row['backend']}/{row['precision']}", row["precision"]
        expected = "unsupported" if row["backend"] == "litert" else "ok"
        targets.check(
            variant, f"{row['status']} {row['reason']}", expected, row["status"] == expected
        )
        if row["status"] == "ok":
            sqnr, least = float(row["sqnr_db"]), LEAST_DB[precision]
            targets.check(f"{variant} SQNR", f"{sqnr:.0f} dB", f">= {least} dB", sqnr >= least)
            share = int(row["size_bytes"]) / WEIGHT_BYTES * 32 / int(precision.lstrip("fpint"))
            targets.check(f"{variant} size over weights", f"{share:.2f}", "1", 1 <= share < 1.02)
    peak_kb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(f"The largest process took {peak_kb / 1e6:.1f} GB.")
    targets.exit()


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
