"""The CPU's options for the order of values in memory, with their defaults."""

from dataclasses import dataclass
from typing import Self

from edgebench.api.backend import Options


@dataclass(frozen=True)
class Layouts:
    data_layout: str = "NHWC"  # of the tensors between layers
    kernel_layout: str = "packed"  # of the weights of convolutions and dense layers

    @classmethod
    def of(cls, options: Options) -> Self:
        return cls(**{key: options[key] for key in cls.__annotations__ if key in options})
