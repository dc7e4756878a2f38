"""Times the steps around the network, in the order and in the process of an application."""

from itertools import cycle, islice
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any, Dict, List

from edgebench.agent.loop import Run
from edgebench.agent.pipeline import FRAMES
from edgebench.agent.pipeline.steps import Pipeline
from edgebench.api.tensors import Tensors

STEPS = ("preprocess_ms", "inference_ms", "postprocess_ms")
MOST_RUNS = 200


def measure(run: Run, batches: List[Tensors], folder: str, seconds: float) -> Dict[str, Any]:
    """The frames are decoded beforehand, as a camera would hand them over."""
    pipeline = Pipeline(Path(folder))
    frames = [pipeline.read(file) for file in sorted(Path(folder, FRAMES).iterdir())]
    stream = cycle(frames)

    def once() -> List[float]:
        images = list(islice(stream, pipeline.batch))
        start = perf_counter()
        inputs = pipeline.preprocess(images)
        fed = perf_counter()
        outputs = run(inputs)
        computed = perf_counter()
        pipeline.postprocess(outputs, images)
        return [fed - start, computed - fed, perf_counter() - computed]

    once()
    runs, deadline = [once()], perf_counter() + seconds
    while len(runs) < MOST_RUNS and perf_counter() < deadline:
        runs.append(once())
    medians = {step: 1000 * median(times) for step, times in zip(STEPS, zip(*runs))}
    return dict(medians, runs=len(runs), frame_sizes=[frame.size for frame in frames])
