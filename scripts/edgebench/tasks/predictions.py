"""What becomes of outputs on the host, the reference's and a variant's alike."""

from pathlib import Path
from typing import Any

from edgebench.graph.comparison import Comparison, SelectionComparison
from edgebench.tasks.classification import predictions as classification
from edgebench.tasks.detection import predictions as detection
from edgebench.tasks.prepared import Prepared
from edgebench.tasks.settings import Selection


def open_answers(
    interface: dict[str, Any],
    prepared: Prepared,
    selection: Selection | None,
    folder: Path,
    is_reference: bool = False,
) -> classification.Answers | detection.Answers:
    if selection:
        return detection.Answers(interface, prepared, selection, folder, is_reference)
    return classification.Answers(interface, prepared, folder)


def comparison_for(interface: dict[str, Any], prepared: Prepared) -> Comparison:
    varies = any(None in output["shape"] for output in interface["outputs"].values())
    selects = varies or (prepared.layout is not None and prepared.layout["decode"] == "boxes")
    probabilities = [name for name, each in interface["outputs"].items() if each["sigmoid"]]
    return (SelectionComparison if selects else Comparison)(probabilities)
