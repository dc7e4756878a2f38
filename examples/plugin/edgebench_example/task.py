"""Forecasts of a temperature. The Snakefile loads this too."""

from edgebench.api.plugins import Ref
from edgebench.api.task import Metric, Postprocessor, Scorer, Task


class Forecast(Task):
    name = "forecast"
    metrics = (Metric("rmse", "RMS error", "°C", higher_is_better=False, bounds=(0, None)),)
    postprocessor = Ref[type[Postprocessor]]("edgebench_example.device:Temperature")
    scorer = Ref[type[Scorer]]("edgebench_example.scorer:RmsError")


TASK = Forecast()
