"""The estimate that suits a model."""

from typing import Any

from edgebench.quantization.auto.loss import Loss
from edgebench.tasks.classification.loss import TopOneLoss
from edgebench.tasks.detection.device.decoder import Detector
from edgebench.tasks.detection.device.decoders import decoder_of
from edgebench.tasks.detection.loss import AveragePrecisionLoss
from edgebench.tasks.settings import Selection


def loss_of_task(
    interface: dict[str, Any], data: dict[str, Any], selection: Selection | None
) -> Loss | None:
    """`data` is what the `prepare` stage found out about the outputs."""
    outputs, batch = interface["outputs"], interface["batch"]
    if selection:
        height, width = data["input_size"]
        detector = Detector(outputs, batch, height, width, data["layout"])
        return AveragePrecisionLoss(decoder_of(detector), selection)
    if (scores := data["scores"]) and data["surely_classes"]:
        return TopOneLoss(scores, batch, data.get("background"), outputs[scores]["sigmoid"])
    return None
