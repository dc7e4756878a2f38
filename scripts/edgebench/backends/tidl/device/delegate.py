"""The device side of TIDL for a .tflite source: TI's delegates, to compile or to run."""

import json
from pathlib import Path
from typing import Dict, Optional

import tflite_runtime
from tflite_runtime.interpreter import Interpreter, load_delegate

from edgebench.api.tensors import Tensors
from edgebench.backends.litert.device.operators import describe_operators
from edgebench.backends.tidl.device.session import AcceleratedSession
from edgebench.errors import Failed

COMPILING, RUNNING = "tidl_model_import_tflite.so", "libtidl_tfl_delegate.so"
VERSION: str = tflite_runtime.__version__
if not hasattr(Interpreter, "get_TI_benchmark_data"):  # here, so that `./run doctor` finds it
    raise Failed(f"tflite_runtime {VERSION} is not TI's build")


class Engine:
    def __init__(
        self, model: Path, library: str, options: Dict[str, str], threads: int = 1
    ) -> None:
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
        operators = [each for each in describe_operators(plain) if each["op"] != "DELEGATE"]
        (folder / "operators.json").write_text(json.dumps(operators))


def versions() -> Dict[str, str]:
    return {"tflite-runtime": VERSION}


class Session(AcceleratedSession):
    def _open(self, options: Dict[str, str], traces: Optional[Path]) -> Engine:
        model = self._folder / "model.tflite"
        return Engine(model, RUNNING, options, self._threads)
