"""Prints what the model sees in each image, as a line of JSON: its classes or boxes, best first."""

import argparse
import json
import os
import sys
from pathlib import Path

from inference.agent.pipeline.steps import Pipeline
from inference.errors import Failed
from inference.runtime import Session

HERE = Path(__file__).absolute().parent

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("images", nargs="+", type=Path)
parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
parser.add_argument("--confidence", type=float, default=0.25, help="the lowest score of a box")
options = parser.parse_args()

pipeline = Pipeline(HERE, options.confidence)
session = Session(HERE / "artifact", options.threads)
for file in options.images:
    try:
        images = [pipeline.read(file)]
    except Failed as error:
        sys.exit(str(error))
    outputs = session.run(pipeline.preprocess(images))
    (answer,) = pipeline.postprocess(outputs, images)
    print(json.dumps({"image": str(file), "answer": answer}))
