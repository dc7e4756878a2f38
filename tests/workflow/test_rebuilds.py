"""A change rebuilds what it affects, and nothing else."""

import os
import shutil

import numpy as np
import pytest

from support import networks
from support.datasets import truth_of
from support.studies import PROJECT

CSV = "results/summary.csv"


def jobs_of(variant, *stages):
    every = ("compile", "run", "quality", "time", "evaluate")
    return {f"{stage}/net/{variant}/local" for stage in stages or every}


TIMED = {"race/net/local", "collect/summary"}.union(
    *(jobs_of(f"onnxruntime/{each}", "time", "evaluate") for each in ("fp32", "int8"))
)
INT8_ROW = "net/onnxruntime/int8/local/metrics.json"


def stages_of(jobs):
    return {job.partition("/")[0] for job in jobs}


@pytest.fixture
def own_code(built, tmp_path):
    """The study runs from a copy of the project, which the test may edit."""
    built.project = tmp_path / "project"
    for part in ("scripts", "rules", "envs", "profiles"):
        shutil.copytree(PROJECT / part, built.project / part)
    shutil.copy(PROJECT / "Snakefile", built.project)
    return built.project / "scripts/edgebench"


def test_one_metrics_file_builds_one_variant_and_its_baseline(study):
    study.config |= {"backends": ["litert", "tvm", "onnxruntime"], "precisions": ["fp16", "int8"]}
    assert study.planned_by("results/net/onnxruntime/fp16/local/metrics.json") == {
        "index/colours",
        *(f"{stage}/net" for stage in ("export", "simplify", "prepare", "reference")),
        *("ground_truth/net", "statistics/net"),
        "quantize/net/fp16.onnx",
        *jobs_of("onnxruntime/fp16"),
        *jobs_of("onnxruntime/fp32", "compile"),
    }


@pytest.mark.slow
def test_a_precision_that_comes_changes_or_goes_reruns_only_what_reads_it(built):
    def besides_quantize(jobs):
        return {job for job in jobs if not job.startswith("quantize/")}

    of_int8 = jobs_of("onnxruntime/int8") | TIMED
    built.config["precisions"] = {"fp32": None, "int8": {"calibration_size": 4}}
    assert besides_quantize(built.rebuilt_by(CSV)) == of_int8 | {"calibrate/net/4"}
    int8, fp32 = built.json(INT8_ROW), built.json(INT8_ROW.replace("int8", "fp32"))
    assert int8["speedup"] == pytest.approx(fp32["latency_ms"] / int8["latency_ms"])
    assert int8["detail"]["data"] == {"name": "colours", "samples": 24, "calibration_samples": 4}

    built.config["precisions"]["int8"]["calibration_size"] = 2
    assert besides_quantize(built.planned_by(CSV)) == of_int8 | {"calibrate/net/2"}

    del built.config["precisions"]["int8"]
    assert built.rebuilt_by(CSV) == {"collect/summary"}
    assert list(built.rows()) == ["net/onnxruntime/fp32"]


@pytest.mark.slow
def test_rows_that_are_compared_come_from_one_measurement(study):
    study.config["precisions"] = ["int8"]
    study.run(CSV)
    assert list(study.rows()) == ["net/onnxruntime/int8"], "an unlisted baseline has no row"

    study.config["precisions"].append("fp32")
    assert study.rebuilt_by(CSV) == TIMED | jobs_of("onnxruntime/fp32", "run", "quality")
    one = f"results/{INT8_ROW}"
    assert study.planned_by(one) == set()
    alone = study.rebuilt_by(one, "--forcerun", "time")
    assert alone == jobs_of("onnxruntime/int8", "time", "evaluate")
    assert study.planned_by(CSV) == TIMED


def test_a_new_budget_or_time_limit_measures_nothing(built):
    built.config |= {"max_drop": 0.5, "timeouts": {"compile": "2h"}}
    assert stages_of(built.planned_by(CSV)) == {"quality", "evaluate", "collect"}


def replace_with_the_old_date(file, write):
    status = file.stat()
    file.unlink()
    write(file)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_a_replaced_model_is_noticed_even_with_its_old_date(built):
    other = networks.colour_net(seed=1)
    replace_with_the_old_date(built.folder / "net.onnx", lambda file: networks.save(other, file))
    planned = built.planned_by(CSV)
    assert jobs_of("onnxruntime/fp32") <= planned
    assert "index/colours" not in planned


def test_a_replaced_image_is_noticed_even_with_its_old_date(built):
    listing = built.json("_work/datasets/colours/index.json")
    label = truth_of(listing | {"task": "classification"}, 3).labels[0]
    wrong_colour = networks.colour_image(np.random.default_rng(9), (label + 1) % 3)
    replace_with_the_old_date(built.folder / listing["test"][0]["file"], wrong_colour.save)
    row = "net/onnxruntime/fp32/local/metrics.json"
    rebuilt = built.rebuilt_by(f"results/{row}")
    assert not rebuilt & {"export/net", *jobs_of("onnxruntime/fp32", "compile")}
    assert built.json(row)["quality"] == 23 / 24


def test_an_edit_to_the_code_reruns_only_the_stages_that_import_it(built, own_code):
    def edit(file):
        file.write_text(file.read_text() + "\nEDITED = True\n")

    edit(own_code / "report/content/tradeoff.py")
    assert built.planned_by() == {"report/summary", "page/summary"}
    edit(own_code / "backends/tvm/build.py")
    edit(own_code / "analysis/intervals.py")
    assert stages_of(built.planned_by(CSV)) == {"statistics", "quality", "evaluate", "collect"}


def test_another_cpu_makes_the_measurements_stale_and_an_unused_runtime_does_not(built, own_code):
    lock = built.project / "envs/iree.txt"
    lock.write_text(lock.read_text().replace("iree-base-runtime==", "iree-base-runtime==1"))
    assert built.rebuilt_by(CSV) == set()
    assert built.json("devices/local.json")["runtimes"]["iree.runtime"].startswith("1")

    probe = own_code / "agent/probe.py"
    probe.write_text(probe.read_text().replace("processor.describe_cpu()", '"another"'))
    built.run("results/devices/local.json")
    assert built.json("devices/local.json")["cpu"] == "another"
    planned = built.planned_by(CSV)
    assert jobs_of("onnxruntime/fp32") <= planned
    assert "simplify/net" not in planned


@pytest.mark.slow
def test_models_with_one_preprocessing_share_their_pixels(study):
    study.config["models"] = {
        "a": study.model("net.onnx"),
        "b": study.model("net.onnx", preprocess={"mean": 3}, batch=2),
        "c": study.model("net.onnx", preprocess={"resize": "letterbox"}),
    }
    study.run(*(f"results/_work/models/{name}/inputs" for name in "abc"))
    a, b, c = (next(study.results.glob(f"_work/models/{name}/inputs/test/*.npy")) for name in "abc")
    assert a.samefile(b)
    assert not a.samefile(c)


def test_a_copied_study_rebuilds_nothing_and_a_deleted_timing_is_measured_again(built):
    assert not (built.folder / ".snakemake").exists()
    (built.results / "net/exported.onnx").touch()  # as a copy may have it
    assert built.rebuilt_by() == set()
    (built.results / "net/onnxruntime/fp32/local/timing.json").unlink()
    again = jobs_of("onnxruntime/fp32", "time", "evaluate")
    assert built.planned_by() == again | {
        "collect/summary",
        "report/summary",
        "page/summary",
        "deploy/net/local",
    }
