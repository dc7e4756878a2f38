"""Forecasts of a temperature. The Snakefile loads this too."""

from edgebench.api.plugins import Ref
from edgebench.api.task import Metric, Task


class Forecast(Task):
    name = "forecast"
    metrics = (Metric("rmse", "RMS error", "°C", higher_is_better=False, bounds=(0, None)),)
    postprocessor = Ref("edgebench_example.device:Temperature")
    scorer = Ref("edgebench_example.scorer:RmsError")


TASK = Forecast()
