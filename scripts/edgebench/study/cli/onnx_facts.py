"""Prints, as JSON, what an ONNX file tells about its config. Runs in the `onnx` environment."""

import ast
import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import onnx

from edgebench.api.plugins import Ref
from edgebench.api.task import GuessModel
from edgebench.errors import Failed, Unsupported
from edgebench.graph.shapes import SPATIAL_AXES, image_layout
from edgebench.graph.tensors import Tensor, describe
from edgebench.sources.onnx_file import load_whole

USUAL_SIDE, USUAL_LENGTH = 224, 128

Entry = dict[str, Any]


def facts_of(model: onnx.ModelProto, of_tasks: list[GuessModel]) -> dict[str, Any]:
    graph = model.graph
    weights = {each.name for each in graph.initializer}
    inputs = _tensors([each for each in graph.input if each.name not in weights])
    outputs, guesses = _tensors(list(graph.output)), list[str]()
    first = next(iter(inputs.values()), Tensor("", []))
    if len(inputs) == 1 and (layout := image_layout(first.shape)):
        entry = _of_an_image(first, layout, guesses)
    else:
        entry = _of_arrays(inputs, guesses)
    described = {name: tensor._asdict() for name, tensor in outputs.items()}
    entry = next(filter(None, (guess(described, entry, guesses) for guess in of_tasks)), entry)
    if classes := _class_names(model):
        entry["classes"] = classes
    told = [
        f"{side} {name!r}: {tensor.dtype} {tensor.shape}".replace("None", "?")
        for side, tensors in (("Input", inputs), ("Output", outputs))
        for name, tensor in tensors.items()
    ]
    return {"entry": entry, "tensors": told, "guesses": guesses}


def _tensors(values: list[onnx.ValueInfoProto]) -> dict[str, Tensor]:
    for value in (each for each in values if not each.type.HasField("tensor_type")):
        raise Unsupported(f"{value.name!r} is a sequence or a map, and only tensors can be run")
    return {value.name: describe(value) for value in values}


def _of_an_image(image: Tensor, layout: str, told: list[str]) -> Entry:
    sides = [image.shape[axis] for axis in SPATIAL_AXES[layout]]
    if None in sides:
        told.append(f"The image's size is dynamic, and {USUAL_SIDE} is a guess.")
    size, batch = [side or USUAL_SIDE for side in sides], image.shape[0] or 1
    return {"batch": batch, "preprocess": {"size": size, "layout": layout}}


def _of_arrays(inputs: dict[str, Tensor], told: list[str]) -> Entry:
    shapes = {
        name: [tensor.shape[0] or 1, *(length or USUAL_LENGTH for length in tensor.shape[1:])]
        for name, tensor in inputs.items()
        if None in tensor.shape[1:]
    }
    if shapes:
        told.append(f"Some axes are dynamic, and their length of {USUAL_LENGTH} is a guess.")
    return {"shapes": shapes} if shapes else {}


def _class_names(model: onnx.ModelProto) -> list[str] | None:
    """As Ultralytics stores them: a Python mapping from indices, under `names`."""
    text = next((each.value for each in model.metadata_props if each.key == "names"), "")
    with suppress(ValueError, SyntaxError, LookupError, TypeError):
        names = ast.literal_eval(text)
        return [str(names[index]) for index in range(len(names))]
    return None


if __name__ == "__main__":
    try:
        of_tasks = [Ref[GuessModel](name).load() for name in sys.argv[2:]]
        print(json.dumps(facts_of(load_whole(Path(sys.argv[1])), of_tasks)))
    except Failed as error:
        sys.exit(str(error))
