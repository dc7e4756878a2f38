"""A sample's five best classes, and their scores."""

from typing import Any, Optional, Sequence

import numpy as np

from edgebench.agent.pipeline.outputs import Postprocessor
from edgebench.api.tensors import Tensors

TOP = 5
NO_CLASS = -1  # where a score is NaN


class BestClasses(Postprocessor):
    """Where no output holds class scores, a prediction has only each output's shape."""

    def predict(self, outputs: Tensors, sample: int, size: Optional[Sequence[int]]) -> Tensors:
        name, background = self.description["scores"], self.description["background"]
        if name is None:
            return {name: np.array(each.shape, int) for name, each in outputs.items()}
        scores = outputs[name].reshape(self.batch, -1)[sample].astype(np.float64)
        if len(scores) == 1:  # the second class's probability, or else its logit
            scores = np.hstack([self.description["outputs"][name]["sigmoid"] - scores, scores])
        if background is not None:
            scores[background] = -np.inf
        # Equal scores, common in INT8, go to the first class as with argmax.
        best = np.argsort(-scores, kind="mergesort")[:TOP]
        classes = np.full_like(best, NO_CLASS) if np.isnan(scores).any() else best
        return {"classes": classes, "scores": scores[best]}

    def explain(self, prediction: Tensors) -> Any:
        if self.description["scores"] is None:
            return [{"output": name, "shape": each.tolist()} for name, each in prediction.items()]
        pairs = zip(prediction["classes"], prediction["scores"])
        return [self.named(*pair) for pair in pairs if pair[0] != NO_CLASS and pair[1] != -np.inf]
