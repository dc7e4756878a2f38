from pathlib import Path

from support import networks, squares


def write():
    networks.save(squares.table_detector(), Path("table.onnx"))
    squares.write_pictures(Path(), 24)
    preprocess = {"resize": "letterbox", "scale": 255}
    model = {"source": "table.onnx", "decode": "yolov5", "preprocess": preprocess}
    return {"images": "pictures", "labels": "instances.json"}, model
