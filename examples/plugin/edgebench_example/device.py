"""From a network's outputs to a prediction. Devices load this too: Python 3.6 and numpy."""

from typing import Optional, Sequence

from edgebench.agent.pipeline.outputs import Postprocessor
from edgebench.api.tensors import Array, Tensors
from edgebench.errors import Failed


class Temperature(Postprocessor):
    def check_outputs(self, outputs: Tensors) -> None:
        if [each.size for each in outputs.values()] != [self.batch]:
            raise Failed("a forecast needs one output, with one value for each sample")

    def predict(self, outputs: Tensors, sample: int, size: Optional[Sequence[int]]) -> Array:
        (values,) = outputs.values()
        return values.reshape(-1)[sample]
