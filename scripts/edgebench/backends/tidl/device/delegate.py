"""An interpreter of TI's tflite_runtime, with the delegate that compiles or the one that runs."""

import json
from pathlib import Path
from typing import Any, Dict, List

import tflite_runtime
from tflite_runtime.interpreter import Interpreter, load_delegate

from edgebench.api.tensors import Tensors
from edgebench.errors import Failed

COMPILING, RUNNING = "tidl_model_import_tflite.so", "libtidl_tfl_delegate.so"
VERSION: str = tflite_runtime.__version__


def require() -> None:
    if not hasattr(Interpreter, "get_TI_benchmark_data"):
        raise Failed(f"tflite_runtime {VERSION} is not TI's build")


class Engine:
    def __init__(
        self, model: Path, library: str, options: Dict[str, str], threads: int = 1
    ) -> None:
        require()
        try:
            delegates = [load_delegate(library, options)]
        except (OSError, ValueError) as error:
            raise Failed(f"TI's delegate did not load: {error}") from None
        self._model = str(model)
        self._interpreter = interpreter = Interpreter(
            model_path=self._model, experimental_delegates=delegates, num_threads=threads
        )
        interpreter.allocate_tensors()
        unsigned = {
            "inputs": {each["name"]: each["index"] for each in interpreter.get_input_details()},
            "outputs": {each["name"]: each["index"] for each in interpreter.get_output_details()},
        }
        self._ends = next(iter(interpreter._get_full_signature_list().values()), unsigned)

    def run(self, inputs: Tensors) -> Tensors:
        interpreter = self._interpreter
        interpreter.reset_all_variables()  # a fused LSTM's state
        for name, index in self._ends["inputs"].items():
            interpreter.set_tensor(index, inputs[name])
        interpreter.invoke()
        return {name: interpreter.get_tensor(at) for name, at in self._ends["outputs"].items()}

    def benchmark_data(self) -> Dict[str, int]:
        return self._interpreter.get_TI_benchmark_data()

    def write_trace(self, folder: Path) -> None:
        """The file's operators, in the order in which allowedNode.txt counts them."""
        plain = Interpreter(model_path=self._model, num_threads=1)
        plain.allocate_tensors()
        tensors = {
            t["index"]: {
                "name": t["name"],
                "dtype": t["dtype"].__name__,
                "shape": t["shape"].tolist(),
            }
            for t in plain.get_tensor_details()
        }
        operators: List[Dict[str, Any]] = [
            {
                "op": op["op_name"],
                **{side: [tensors.get(at) for at in op[side]] for side in ("inputs", "outputs")},
            }
            for op in plain._get_ops_details()
            if op["op_name"] != "DELEGATE"
        ]
        (folder / "operators.json").write_text(json.dumps(operators))
