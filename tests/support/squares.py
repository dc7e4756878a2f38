"""Pictures of coloured squares, and detectors that really find them."""

import json

import numpy as np
from onnx import TensorProto, helper
from PIL import Image

from support import networks

SIDE, CELL, CELLS = 64, 8, 64
# Letterboxed, a picture is halved and moved down by one cell.
WIDTH, HEIGHT, SQUARE = 128, 96, 16
NAMES = ["red $x$", "green|<b>", "bleu é"]
COCO_IDS = [3, 7, 20]
# For `table_detector`, as a user's own.
DECODER = """
def decode(outputs, height, width):
    (table,) = outputs["table"]
    centres, sides = table[:, :2] + {shift}, table[:, 2:4]
    corners = [*(centres - sides / 2).T, *(centres + sides / 2).T]
    return list(zip(*corners)), table[:, 4:5] * table[:, 5:]
"""


def _trunk():
    """Gives `table`, in YOLOv5's layout, from values between 0 and 1."""
    mean = np.zeros((8, 3, CELL, CELL), np.float32)
    head, bias = np.zeros((8, 8, 1, 1), np.float32), np.float32([0, 0, 0, 0, 9, -12, -12, -12])
    for colour in range(3):
        mean[colour, colour] = 1 / CELL**2
        head[5 + colour, colour] = 20
    rows, columns = np.divmod(np.arange(CELLS), SIDE // CELL)
    offset = np.zeros((CELLS, 8), np.float32)
    offset[:, 0], offset[:, 1] = columns * CELL, rows * CELL
    weights = {"mean": mean, "head": head, "bias": bias, "offset": offset}
    weights["gain"] = np.float32([CELL, CELL, 2 * CELL, 2 * CELL, 1, 1, 1, 1])
    weights["flat"] = np.array([0, 8, CELLS])
    nodes = [
        helper.make_node("Conv", ["image", "mean"], ["means"], strides=[CELL, CELL]),
        helper.make_node("Conv", ["means", "head", "bias"], ["logits"]),
        helper.make_node("Reshape", ["logits", "flat"], ["columns"]),
        helper.make_node("Transpose", ["columns"], ["rows"], perm=[0, 2, 1]),
        helper.make_node("Sigmoid", ["rows"], ["squashed"]),
        helper.make_node("Mul", ["squashed", "gain"], ["scaled"]),
        helper.make_node("Add", ["scaled", "offset"], ["table"]),
    ]
    return nodes, weights


def table_detector():
    nodes, weights = _trunk()
    shapes = {"image": ["N", 3, SIDE, SIDE]}, {"table": ["N", CELLS, 8]}
    return networks.model(nodes, *shapes, weights)


def detector_with_nms():
    nodes, weights = _trunk()
    weights |= {
        "parts": np.array([4, 1, 3]),
        "corners": np.float32([[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]]),
        "most": np.array([10]),
        "half": np.float32([0.5]),
        "one": np.array(1),
        "box_keys": np.array([0, 2]),
    }
    nodes += [
        helper.make_node("Split", ["table", "parts"], ["placed", "objectness", "classes"], axis=2),
        helper.make_node("Transpose", ["classes"], ["by_class"], perm=[0, 2, 1]),
        helper.make_node(
            "NonMaxSuppression",
            ["placed", "by_class", "most", "half", "half"],
            ["kept"],
            center_point_box=1,
        ),
        helper.make_node("Gather", ["kept", "one"], ["labels"], axis=1),
        helper.make_node("GatherND", ["by_class", "kept"], ["scores"]),
        helper.make_node("Gather", ["kept", "box_keys"], ["places"], axis=1),
        helper.make_node("GatherND", ["placed", "places"], ["centred"]),
        helper.make_node("MatMul", ["centred", "corners"], ["boxes"]),
    ]
    outputs = {"scores": ["k"], "boxes": ["k", 4]}
    network = networks.model(nodes, {"image": [1, 3, SIDE, SIDE]}, outputs, weights)
    network.graph.output.append(helper.make_tensor_value_info("labels", TensorProto.INT64, ["k"]))
    return network


def write_pictures(folder, count):
    """Writes pictures/, instances.json and YOLO's labels/. The first picture has no square."""
    generator = np.random.default_rng(0)
    images, annotations = [], []
    for name in ("pictures", "labels"):
        (folder / name).mkdir()
    for number in range(count):
        pixels = generator.integers(0, 20, (HEIGHT, WIDTH, 3), np.uint8)
        lines = []
        for cell in generator.choice(48, number and generator.integers(1, 5), replace=False):
            colour, (y, x) = generator.integers(3), np.multiply(divmod(cell, 8), SQUARE).tolist()
            pixels[y : y + SQUARE, x : x + SQUARE, colour] = 255
            box = [x, y, SQUARE, SQUARE]
            annotations.append({"image_id": number, "category_id": COCO_IDS[colour], "bbox": box})
            centred = [x + SQUARE / 2, y + SQUARE / 2, SQUARE, SQUARE] / np.tile([WIDTH, HEIGHT], 2)
            lines.append(" ".join(map(str, [colour, *centred])))
        Image.fromarray(pixels).save(folder / f"pictures/{number}.png")
        (folder / f"labels/{number}.txt").write_text("\n".join(lines))
        images.append({"id": number, "file_name": f"{number}.png"})
    categories = [{"id": id, "name": name} for id, name in zip(COCO_IDS, NAMES, strict=True)]
    content = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "instances.json").write_text(json.dumps(content))
