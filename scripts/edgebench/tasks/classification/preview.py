"""A sample's class, and the reference's best one."""

from edgebench.api.task import Annotation, Context, Example
from edgebench.tasks.classification.device.postprocessor import NO_CLASS


def annotate(context: Context, example: Example) -> Annotation:
    if context.description["scores"] is None:
        return {}
    best, score = (example.prediction[key][0] for key in ("classes", "scores"))
    answer = "NaN" if best == NO_CLASS else f"{context.class_name(best)} ({score:.3g})"
    if (label := example.label) is None:
        return {"answer": answer}
    return {"answer": answer, "label": context.class_name(label), "is_right": bool(best == label)}
