"""The types of a model's inputs and outputs. Devices load this too, with Python 3.6."""

from typing import Any, Dict

Array = Any  # numpy.typing is newer than the oldest boards' numpy
Tensors = Dict[str, Array]
