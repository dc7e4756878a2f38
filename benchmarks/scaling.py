"""Memory, time and disk of one detection study on some images, and on ten times as many.

EDGEBENCH_DATA=/data python benchmarks/scaling.py FOLDER
"""

import json
import os
import sys
import threading
import time
from pathlib import Path
from typing import Any

import psutil
import yaml
from PIL import Image

from common import PROJECT, Targets, read_rows, run_study

COPIES = 10
SAMPLING_S = 0.05


def write_copies(source: Path, folder: Path, copies: int) -> None:
    """Each copy of an image is saved at its own quality, so that no work can be shared."""
    (folder / "images").mkdir(parents=True)
    coco = json.loads((source / "instances.json").read_text())
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for copy in range(copies):
        for image in coco["images"]:
            name = f"{copy}-{image['file_name']}"
            with Image.open(source / "images" / image["file_name"]) as picture:
                picture.save(folder / "images" / name, quality=95 - copy)
            images.append(image | {"id": image["id"] * copies + copy, "file_name": name})
        annotations += (
            each | {"id": each["id"] * copies + copy, "image_id": each["image_id"] * copies + copy}
            for each in coco["annotations"]
        )
    content = coco | {"images": images, "annotations": annotations}
    (folder / "instances.json").write_text(json.dumps(content))


def measure(folder: Path, copies: int) -> dict[str, float]:
    """Peak memory is that of all the workflow's processes together, with one job at a time."""
    write_copies(Path(os.environ["EDGEBENCH_DATA"], "coco-val"), folder, copies)
    study = yaml.safe_load((PROJECT / "studies/coco.yaml").read_text())
    study["datasets"]["coco"] |= {"images": "images", "labels": "instances.json"}
    study |= {"models": {"m": study["models"]["yolox-nano"]}, "backends": ["onnxruntime"]}
    config = folder / "study.yaml"
    config.write_text(yaml.safe_dump(study))
    run = threading.Thread(target=run_study, args=(folder, config, "--cores", "1"))
    peak, start = 0, time.perf_counter()
    run.start()
    while run.is_alive():
        peak = max(peak, sum(map(resident, psutil.Process().children(recursive=True))))
        time.sleep(SAMPLING_S)
    seconds = time.perf_counter() - start
    assert [row["status"] for row in read_rows(folder)] == ["ok", "ok"]
    kept = [
        *folder.glob("results/_work/models/m/reference/*"),
        *folder.glob("results/**/predictions/*"),
    ]
    return {"MB": peak / 1e6, "s": seconds, "kept": sum(f.stat().st_size for f in kept) / 1e6}


def resident(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.NoSuchProcess:
        return 0


def main(folder: Path) -> None:
    few, many = measure(folder / "few", 1), measure(folder / "many", COPIES)
    targets = Targets()
    for what, unit, most in (("peak memory", "MB", 1.2), ("time", "s", 11)):
        ratio = many[unit] / few[unit]
        measured = f"{ratio:.2f}× ({few[unit]:.0f} and {many[unit]:.0f} {unit})"
        targets.check(what, measured, f"<= {most}×", ratio <= most)
    targets.check("outputs kept", f"{many['kept']:.0f} MB", "< 1000 MB", many["kept"] < 1000)
    targets.exit()


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
