"""Classification, as the Snakefile knows it."""

from collections.abc import Mapping

from edgebench.api.plugins import Ref
from edgebench.api.task import (
    DatasetSettings,
    FindPath,
    Json,
    Metric,
    Task,
    TaskSettings,
)
from edgebench.errors import ConfigError
from edgebench.tasks import class_keys

PACKAGE = "edgebench.tasks.classification"
COLUMN = {
    "title": "a column's heading, or its position from 1",
    "type": ["string", "integer"],
    "minLength": 1,
    "minimum": 1,
}


class Classification(Task):
    name = "classification"
    metrics = (Metric.fraction("top1", "top-1 accuracy"), Metric.fraction("top5", "Top-5"))

    index = Ref(f"{PACKAGE}.labels:index")
    ground_truth = Ref(f"{PACKAGE}.ground_truth:ground_truth")
    postprocessor = Ref(f"{PACKAGE}.device.postprocessor:BestClasses")
    scorer = Ref(f"{PACKAGE}.scorer:Accuracy")
    preview = Ref(f"{PACKAGE}.preview:annotate")
    loss = Ref(f"{PACKAGE}.loss:loss_of")
    figures = Ref(f"{PACKAGE}.figures:ClassifierFigures")
    guess_dataset = Ref(f"{PACKAGE}.guesses:guess_dataset")

    dataset_kinds = ("images", "arrays", "example")
    dataset_keys: Mapping[str, Json] = class_keys.DATASET_KEYS | {
        "columns": {
            "description": "Of the `labels` table, where its header leaves a doubt.",
            "type": "object",
            "additionalProperties": False,
            "properties": {"file": COLUMN, "label": COLUMN},
        }
    }
    model_keys: Mapping[str, Json] = class_keys.MODEL_KEYS | {
        "scores": {
            "description": "The output that holds the class scores, where several could.",
            "type": "string",
        }
    }

    noun = "a classifier"
    terms = (
        "Quality is top-1 accuracy. Agreement is the share of samples with the reference's answer."
    )

    def read_dataset(self, entry: Json, find: FindPath, where: str) -> DatasetSettings:
        if "labels" in entry:
            find(entry["labels"], where=f"{where}.labels")  # a table, and no folder
        elif "columns" in entry:
            raise ConfigError(f"{where}.columns: this is for a table under `labels`.")
        return DatasetSettings({"columns": entry.get("columns", {})})

    def read_model(self, entry: Json, dataset: Json, find: FindPath, where: str) -> TaskSettings:
        classes = class_keys.class_settings(entry, dataset, find, where)
        decoding = {"classes": classes, "scores": entry.get("scores")}
        return TaskSettings(decoding, {}, self.metrics, class_keys.class_files(classes))


TASK = Classification()
