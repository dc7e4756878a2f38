"""ONNX Runtime runs the shared ONNX graphs as they are."""

from edgebench.backends.contract import Backend
from edgebench.backends.onnx_recipes import cpu_recipe

BACKEND = Backend("edgebench.backends.onnxruntime", "onnx", cpu_recipe)
