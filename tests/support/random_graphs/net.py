"""A graph that grows node by node, and knows the shapes of its tensors."""

import random

import numpy as np
import onnx
from onnx import helper

from edgebench.graph.session import open_plain
from support import networks


class Net:
    def __init__(self, seed, opset, shape):
        self.opset, self._input = opset, {"x": shape}
        self.label = "stem"  # begins the names of new nodes and tensors
        self._choices, self._numbers = random.Random(seed), np.random.default_rng(seed)
        self._nodes, self._weights = [], {}

    def pick(self, *options):
        return self._choices.choice(options)

    def noise(self, *shape, fan_in=1):
        return np.asarray(self._numbers.normal(0, fan_in**-0.5, shape), np.float32)

    def positive(self, *shape):
        return np.asarray(self._numbers.uniform(0.5, 1.5, shape), np.float32)

    def has(self, op_type):
        return onnx.defs.has(op_type, self.opset)

    def constant(self, value):
        """A tensor's name stands for itself."""
        if isinstance(value, str):
            return value
        array, name = np.asarray(value), f"{self.label}.weight_{len(self._weights)}"
        self._weights[name] = array.astype(np.float32) if array.dtype.kind == "f" else array
        return name

    def __call__(self, op_type, *inputs, results=1, **attributes):
        """`axes` and `split` become inputs in the opsets that want them so."""
        schema = onnx.defs.get_schema(op_type, self.opset)
        moved = [key for key in ("axes", "split") if key in attributes.keys() - schema.attributes]
        inputs = [*map(self.constant, [*inputs, *map(attributes.pop, moved)])]
        name = f"/{self.label}/{op_type}_{len(self._nodes)}"
        outputs = [f"{name}:{number}" for number in range(results)]
        self._nodes.append(helper.make_node(op_type, inputs, outputs, name, **attributes))
        return outputs if results > 1 else outputs[0]

    def shape(self, name):
        zeros = {"x": np.zeros(self._input["x"], np.float32)}
        if name == "x":
            return self._input["x"]
        return list(open_plain(self._model({name: None}))(zeros)[name].shape)

    def finish(self, outputs):
        return self._model({name: self.shape(name) for name in outputs})

    def _model(self, outputs):
        model = networks.model(self._nodes, self._input, outputs, self._weights, self.opset)
        model.ir_version = helper.find_min_ir_version_for(model.opset_import)
        return model
