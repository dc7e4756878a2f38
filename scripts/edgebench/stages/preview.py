"""The `preview` stage: the first test inputs, with their labels and the reference's answers."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from edgebench.agent.feeds import Feeds
from edgebench.analysis.quantities import percent, settings_text
from edgebench.api.tensors import Array, Tensors
from edgebench.report.preview import Box, Sample, save_preview
from edgebench.stages.requests import PreviewRequest
from edgebench.tasks.classification.predictions import NO_ANSWER, read_answers
from edgebench.tasks.detection import quality, stored
from edgebench.tasks.detection.device.boxes import in_input
from edgebench.tasks.prepared import SHOWN_SAMPLES, Prepared


def run(request: PreviewRequest) -> None:
    prepared, feeds = Prepared(request.inputs), Feeds(request.inputs / "test")
    batches = list(feeds.batches(SHOWN_SAMPLES))
    about = _describer(prepared, request.reference)
    samples = [
        Sample(
            name=prepared.names[number] if prepared.names else f"sample {number}",
            tensors=_as_fed(feeds, batches, number),
            is_image=prepared.preprocess is not None,
            **about(number),
        )
        for number in range(min(SHOWN_SAMPLES, feeds.count))
    ]
    facts = [("Input", _input(name, batches)) for name in batches[0]]
    if prepared.preprocess:
        facts.append(("Preprocessing", settings_text(prepared.preprocess)))
    if score := _score(prepared, request.reference):
        facts.append(("Reference", f"{score} on {feeds.count:,} samples"))
    facts += [("Note", note) for note in prepared.notes]
    save_preview(request.preview, f"What {request.model} receives", facts, samples)


def _as_fed(feeds: Feeds, batches: list[Tensors], number: int) -> Tensors:
    batch, sample = divmod(number, feeds.batch)
    tensors = {
        name: tensor[sample] if tensor.shape[:1] == (feeds.batch,) else tensor
        for name, tensor in batches[batch].items()
    }
    return tensors | feeds.pixels(number)


def _input(name: str, batches: list[Tensors]) -> str:
    values = np.stack([batch[name] for batch in batches])
    span = f"values from {values.min():.3g} to {values.max():.3g}"
    return f"{name}: {values.dtype} {list(values.shape[1:])}, {span}"


def _score(prepared: Prepared, reference: Path) -> str | None:
    if prepared.labels is not None:
        return (
            f"{percent((read_answers(reference)['best'][:, 0] == prepared.labels).mean())} % top-1"
        )
    if (objects := prepared.counted_objects) is not None:
        curves = quality.curves(stored.read_matches(reference), objects, prepared.classes or 0)
        return f"{percent(quality.average_precision(curves))} % AP"
    return None


def _describer(prepared: Prepared, reference: Path) -> Callable[[int], dict[str, Any]]:
    """What is shown of a sample's label and answer, given its number."""
    if prepared.is_detection:
        return partial(_detections, prepared, stored.read_boxes(reference))
    if prepared.scores is not None:
        return partial(_classes, prepared, read_answers(reference))
    return lambda number: {}


def _classes(prepared: Prepared, answers: Array, number: int) -> dict[str, Any]:
    (best, *_), score = answers[number]
    answer = "NaN" if best == NO_ANSWER else f"{prepared.class_name(best)} ({score:.3g})"
    if prepared.labels is None:
        return {"answer": answer}
    label = prepared.labels[number]
    return {"answer": answer, "label": prepared.class_name(label), "is_right": bool(best == label)}


def _detections(prepared: Prepared, answers: Array, number: int) -> dict[str, Any]:
    def boxes(rows: Array, texts: list[str]) -> list[Box]:
        corners = in_input(rows["box"], prepared.images[number]).tolist()
        pairs = zip(corners, texts, strict=True)
        return [Box(x1, y1, x2, y2, text) for (x1, y1, x2, y2), text in pairs]

    if prepared.preprocess is None:  # random inputs are not drawn as pictures
        return {}
    found = quality.confident(answers, number)
    texts = [f"{prepared.class_name(row['label'])} {row['score']:.2f}" for row in found]
    shown = {"found": boxes(found, texts)}
    if prepared.objects is not None:
        objects = prepared.counted_objects_in(number)
        shown["truth"] = boxes(objects, [prepared.class_name(each) for each in objects["label"]])
    return shown
