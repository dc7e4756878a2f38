from pathlib import Path

from support import networks


def write():
    networks.save(networks.colour_net(), Path("net.onnx"))
    networks.write_colour_folders(Path("images"), per_class=12)
    return {"images": "images"}, {"source": "net.onnx", "preprocess": {"scale": 255}}
