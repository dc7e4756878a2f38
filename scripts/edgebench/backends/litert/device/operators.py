"""The entries of operators.json, from any build of the interpreter."""

from typing import Any, Dict, List


def describe_operators(interpreter: Any) -> List[Dict[str, Any]]:
    """With their tensors' types and shapes."""
    tensors = {
        tensor["index"]: {
            "index": tensor["index"],
            "name": tensor["name"],
            "dtype": tensor["dtype"].__name__,
            "shape": tensor["shape"].tolist(),
        }
        for tensor in interpreter.get_tensor_details()
    }
    return [
        {
            "op": op["op_name"],
            "inputs": [tensors.get(index) for index in op["inputs"]],
            "outputs": [tensors.get(index) for index in op["outputs"]],
        }
        for op in interpreter._get_ops_details()
    ]
