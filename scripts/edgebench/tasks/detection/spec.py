"""Detection, as the Snakefile knows it."""

from pathlib import Path

from edgebench.api.plugins import Ref
from edgebench.api.task import (
    DatasetSettings,
    FindPath,
    Json,
    Metric,
    Task,
    TaskSettings,
    with_defaults,
)
from edgebench.datasets.ultralytics import DataYaml, nearby
from edgebench.errors import ConfigError, Failed
from edgebench.files import read_json
from edgebench.tasks import class_keys

PACKAGE = "edgebench.tasks.detection"
KEYS = read_json(Path(__file__).with_name("keys.json"))
DECODERS = ("yolox", "yolov5", "yolov8", "darknet", "boxes")
# The keys that only some decoders read; None is a function of the user's.
READ_BY = {
    "heads": ("darknet",),
    "box_order": ("boxes",),
    "box_units": ("yolov5", "yolov8", "boxes"),
    "nms_iou": ("yolox", "yolov5", "yolov8", "darknet", None),
}


class Detection(Task):
    name = "detection"
    metrics = (
        Metric.fraction("map", "AP"),
        Metric.fraction("ap50", "AP50"),
        Metric.fraction("ap75", "AP75"),
    )

    index = Ref(f"{PACKAGE}.labels:index")
    ground_truth = Ref(f"{PACKAGE}.ground_truth:ground_truth")
    postprocessor = Ref(f"{PACKAGE}.device.postprocessor:Boxes")
    scorer = Ref(f"{PACKAGE}.scorer:AveragePrecision")
    preview = Ref(f"{PACKAGE}.preview:annotate")
    loss = Ref(f"{PACKAGE}.loss:loss_of")
    figures = Ref(f"{PACKAGE}.figures:DetectorFigures")
    guess_model = Ref(f"{PACKAGE}.recognition:guess_model")
    guess_dataset = Ref(f"{PACKAGE}.guesses:guess_dataset")
    float_head = True

    dataset_kinds = ("images", "yolo")
    dataset_keys = class_keys.DATASET_KEYS | KEYS["dataset"]
    model_keys = class_keys.MODEL_KEYS | KEYS["model"]
    implied_by = ("decode", "yolo")

    noun = "a detector"
    sample_noun = "image"
    terms = (
        "Quality is COCO's AP, the mean over IoU thresholds from 0.5 to 0.95; AP50 and AP75 are at "
        "one threshold. Agreement is the share of images whose best box matches the reference's."
    )

    def read_dataset(self, entry: Json, find: FindPath, where: str) -> DatasetSettings:
        values = {"format": entry.get("format")}
        try:
            if "yolo" in entry:
                if "labels" in entry:
                    raise ConfigError(f"{where}.labels: a `yolo` data set brings its own.")
                file = find(entry["yolo"], where=f"{where}.yolo")
                return DatasetSettings(values | {"yolo": str(file)}, DataYaml.read(file).watched())
            if "labels" in entry:  # YOLO's are a folder, and COCO's a file
                labels = find(entry["labels"], where=f"{where}.labels", is_folder=None)
                if labels.is_dir():
                    counts = list(filter(None, (each.keypoint_values for each in nearby(labels))))
                    return DatasetSettings(values | {"keypoint_values": counts})
        except Failed as error:
            raise ConfigError(f"{where}: {error}.") from None
        if "format" in entry:
            raise ConfigError(f"{where}.format: this is for a folder of YOLO labels.")
        return DatasetSettings(values)

    def read_model(self, entry: Json, dataset: Json, find: FindPath, where: str) -> TaskSettings:
        if "decode" not in entry:
            raise ConfigError(
                f"{where}: the data set {entry['dataset']!r} is for detection, so the model needs "
                f"`decode`: {', '.join(DECODERS)} or file.py:function."
            )
        text, _, decode = entry["decode"].rpartition(":")
        for key in entry.keys() & READ_BY.keys():
            if (None if text else decode) not in READ_BY[key]:
                raise ConfigError(
                    f"{where}.{key}: this has no effect with `decode: {entry['decode']}`."
                )
        classes = class_keys.class_settings(entry, dataset, find, where)
        decoding = with_defaults(entry, KEYS["model"]) | {"decode": decode, "classes": classes}
        decoder = find(text, where=f"{where}.decode") if text else None
        return TaskSettings(decoding, {}, self.metrics, class_keys.class_files(classes), decoder)


TASK = Detection()
