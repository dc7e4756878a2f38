"""Runs the model on one batch. The files hold an array for each tensor in the manifest."""

import argparse
import os
from pathlib import Path

import numpy as np
from inference.runtime import Session

HERE = Path(__file__).absolute().parent

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("inputs", help="an .npz file")
parser.add_argument("outputs", help="the .npz file to write")
parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
options = parser.parse_args()

session = Session(HERE / "artifact", options.threads)
np.savez(options.outputs, **session.run(dict(np.load(options.inputs))))
