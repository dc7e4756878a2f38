"""TVM compiles the shared ONNX graphs, and needs a linker on the host."""

from edgebench.backends.contract import Backend
from edgebench.backends.onnx_recipes import cpu_recipe
from edgebench.backends.tvm.linker import linker_obstacle

BACKEND = Backend("edgebench.backends.tvm", "tvm", cpu_recipe, host_obstacle=linker_obstacle)
