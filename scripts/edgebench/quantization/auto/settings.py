"""What a choice has beside its nodes in float. The defaults are plain INT8's."""

from typing import NamedTuple


class Settings(NamedTuple):
    calibration_method: str = "minmax"
    equalize: bool = False
    correct_bias: bool = False
