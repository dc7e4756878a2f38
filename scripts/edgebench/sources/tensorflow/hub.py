"""The timm ResNets on the model hub, loaded by keras-hub so that PyTorch is not needed."""

from pathlib import Path

import keras_hub

from edgebench.api.source import About
from edgebench.graph.shapes import ShapeSettings
from edgebench.sources.hub_files import download_snapshot, preprocessing
from edgebench.sources.tensorflow.keras_model import export_keras


def export(
    exported: Path, source: Path, repository: str, revision: str | None, shape: ShapeSettings
) -> About:
    snapshot = download_snapshot(repository, revision)
    preprocess = preprocessing(snapshot.timm_config)
    model = keras_hub.models.ImageClassifier.from_preset(str(snapshot.folder), preprocessor=None)
    export_keras(model, exported, source, shape | {"size": shape["size"] or preprocess["size"]})
    return {"origin": snapshot.origin, "preprocess": preprocess}
