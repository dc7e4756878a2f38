"""What the sampler asks of a sensor."""

from typing import Dict, List, Optional

Values = Dict[str, float]  # by the name of their series
Series = List[List[float]]  # [seconds, value]


class SensorError(Exception):
    """A sentence that says what is wrong with a sensor, and how to fix it."""

    def __init__(self, sentence: str, in_private: str = "") -> None:
        super().__init__(sentence)
        self.in_private = in_private or sentence  # for the user's terminal, and for no file


class Sensor:
    description = ""
    power_source: Optional[str] = None  # what its `power_w` comes from, and what that covers

    def read(self) -> Values:
        """What is new, without waiting. A value that cannot be had is left out."""
        raise NotImplementedError

    def cpu_seconds(self) -> float:
        """Spent by the programs that it started."""
        return 0.0

    def close(self) -> None:
        """End the programs that it started."""
