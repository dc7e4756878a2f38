"""Exporters leave stack traces and the training data's path in a model, which is then deployed."""

import onnx

from edgebench.graph.structure import scopes

# What Ultralytics' own loader needs, and the credit.
KEPT = ("names", "task", "stride", "imgsz", "batch", "channels", "kpt_shape", "author", "license")


def drop_private_metadata(model: onnx.ModelProto) -> None:
    kept = {each.key: each.value for each in model.metadata_props if each.key in KEPT}
    parts = [model, *model.functions, *(node for each in model.functions for node in each.node)]
    for graph in scopes(model.graph):
        parts += [graph, *graph.node, *graph.input, *graph.output]
        parts += [*graph.value_info, *graph.initializer]
    for part in parts:
        part.ClearField("doc_string")
        part.ClearField("metadata_props")
    onnx.helper.set_model_props(model, kept)
