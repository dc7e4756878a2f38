"""What a job depends on, from its plan alone."""

import sys
from pathlib import Path

import onnx
import pytest
from snakemake.iocontainers import Wildcards

from edgebench.study import config
from edgebench.study.build import build_study
from edgebench.study.jobs.every import Jobs
from edgebench.study.probing import Survey
from edgebench.study.routes import Routes


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.onnx").touch()


def study_of(**settings):
    return build_study(*config.load({"models": {"m": {"source": "m.onnx"}}, **settings}, {}))


def test_a_runtime_under_a_backends_own_python_counts_for_that_backend_alone(tmp_path):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nPYTHONPATH={tmp_path}/site exec {sys.executable} "$@"\n')
    python.chmod(0o755)
    study = study_of(backends={"mine": {"use": "tvm", "python": str(python)}, "tvm": None})

    def digests_with(version):
        Path("site/tvm").mkdir(parents=True, exist_ok=True)
        Path("site/tvm/__init__.py").write_text(f"__version__ = '{version}'")
        survey = Survey.take(study)
        jobs = Jobs(study, survey, Routes(study, survey.facts))
        in_fp32 = (each for each in study.variants if each.precision == "fp32")
        return [jobs.variant.run(Wildcards(fromdict=each._asdict())).digest for each in in_fp32]

    (own, usual), (own_later, usual_later) = map(digests_with, ["1.0", "1.1"])
    assert (own == own_later, usual == usual_later) == (False, True)


def test_the_external_data_of_a_large_file_is_watched():
    weight = onnx.TensorProto(name="w", data_location=onnx.TensorProto.EXTERNAL)
    weight.external_data.add(key="location", value="weights.bin")
    inner = onnx.TensorProto(name="inner", raw_data=bytes(70_000_000))
    graph = onnx.helper.make_graph([], "g", [], [], [inner, weight])
    Path("m.onnx").write_bytes(onnx.helper.make_model(graph).SerializeToString())
    Path("weights.bin").touch()
    assert study_of().models["m"].source.watched == [Path("m.onnx"), Path("weights.bin")]


def test_a_lone_model_takes_a_models_keys():
    given = {"model": "m.onnx", "preprocess": {"size": "48"}, "shapes": {"x": ["1", "512"]}}
    (model,) = config.load(None, given)[0]["models"].values()
    assert model == {"source": "m.onnx", "preprocess": {"size": 48}, "shapes": {"x": [1, 512]}}
