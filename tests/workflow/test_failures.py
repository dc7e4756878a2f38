"""A wrong config stops the run before any job; any other fault costs only its rows."""

import subprocess
import sys

import onnx
import pytest

from support import networks
from support.studies import PROJECT
from support.waiting import wait_until

CSV = "results/summary.csv"


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"sorce": "net.onnx"}, "models.net.sorce: unknown key; did you mean 'source'?"),
        ({"source": "gone.onnx"}, "models.net.source: there is no file '{folder}/gone.onnx'."),
    ],
)
def test_a_wrong_config_gives_one_sentence_and_starts_nothing(study, model, message):
    study.config["models"] = {"net": model}
    output = study.run(status=2)
    assert output.splitlines()[-1] == f"edgebench: {message.format(folder=study.folder)}"
    assert not study.results.exists()


@pytest.mark.slow
def test_bad_models_and_images_cost_only_their_rows(built):
    whole = (built.folder / "net.onnx").read_bytes()
    (built.folder / "cut.onnx").write_bytes(whole[: len(whole) // 2])
    custom = networks.colour_net(last_op="Frobnicate")
    custom.graph.node[-1].domain = "example"
    custom.opset_import.append(onnx.helper.make_opsetid("example", 1))
    networks.save(custom, built.folder / "custom.onnx")
    broken = networks.write_colour_folders(built.folder / "broken", 2) / "1-green/1-green-0.png"
    broken.write_bytes(broken.read_bytes()[:100])
    built.config["datasets"]["broken"] = {"images": "broken"}
    built.config["models"] |= {
        "cut": built.model("cut.onnx"),
        "custom": built.model("custom.onnx"),
        "blind": built.model("net.onnx", dataset="broken"),
    }
    built.run()
    good, cut, custom, blind = built.rows().values()
    assert good["status"] == "ok"
    assert [row["status"] for row in (cut, custom, blind)] == ["failed", "unsupported", "failed"]
    assert cut["reason"].startswith("export failed: cut.onnx is not a whole ONNX file")
    assert "has no operator example:Frobnicate" in custom["reason"]
    assert "broken/1-green/1-green-0.png cannot be read" in blind["reason"]
    for row in (cut, custom, blind):
        assert (built.folder / row["reason"].rpartition("log: ")[2].removesuffix(").")).exists()
        assert row["latency_ms"] == row["quality"] == ""
    assert [each.parent.name for each in built.results.glob("*/preview.png")] == ["net"]
    again = built.run("--config", "strict=true", status=1)
    assert "2 of 4 rows failed" in again and "preview" not in again.partition("total")[0]


@pytest.mark.slow
def test_an_operator_that_a_toolchain_lacks_is_unsupported(study):
    det = onnx.helper.make_node("Det", ["x"], ["y"])
    networks.save(networks.model([det], {"x": [1, 5, 5]}, {"y": [1]}), study.folder / "det.onnx")
    study.config["models"] = {"det": {"source": "det.onnx"}}
    study.config["backends"] = ["onnxruntime", "litert", "tvm"]
    study.run(CSV)
    works, *lacking = study.rows().values()
    assert works["status"] == "ok"
    for row in lacking:
        assert row["status"] == "unsupported", row["reason"]
        assert "operator" in row["reason"] and "Det_0" in row["reason"]


def test_when_no_row_can_succeed_the_run_stops_and_the_report_still_builds(study):
    study.config["explain"] = ["layers"]
    (study.folder / "net.onnx").write_bytes(b"")
    assert "no variant could be measured.\n  net: export failed" in study.run(status=1)
    assert not any((study.results / "_logs" / each).exists() for each in ("peaks", "compile"))

    assert "edgebench: export failed" in study.run("results/net/preview.png", status=1)
    assert not (study.results / "net/preview.png").exists()

    study.run("results/summary.pdf")
    assert (study.results / "summary.pdf").read_bytes().startswith(b"%PDF")
    assert "edgebench: export failed" in study.run("results/net/ops.csv", status=1)


def test_a_crashed_baseline_costs_the_speedup_until_a_retry_is_asked_for(built):
    built.config["backends"] = ["onnxruntime", "null"]
    built.config["devices"]["local"]["baseline"] = {"backend": "null"}
    built.set_fault("crash")
    built.run(CSV)
    alone, crashed = built.rows().values()
    assert crashed["status"] == "failed"
    assert "compile failed: its process crashed (SIGSEGV)" in crashed["reason"]
    assert "retry=failed" in crashed["reason"]
    assert (alone["status"], alone["speedup"]) == ("ok", "")
    assert float(alone["latency_ms"]) > 0
    assert alone["reason"].startswith("Timed alone, without the baseline: compile failed")

    built.set_fault("none")
    assert built.planned_by(CSV) == set()
    rebuilt = built.rebuilt_by(CSV, "--config", "retry=failed")
    assert "run/net/onnxruntime/fp32/local" not in rebuilt
    assert all(row["speedup"] and not row["reason"] for row in built.rows().values())


def test_a_hung_compiler_is_ended_and_tried_again_under_a_new_limit(built):
    built.config["backends"] = ["onnxruntime", "null"]
    built.config["devices"]["local"]["timeouts"] = {"compile": "3s"}
    built.set_fault("hang")
    built.run(CSV)
    good, hung = built.rows().values()
    assert (good["status"], hung["status"]) == ("ok", "failed")
    assert "did not finish within 3 s (timeouts.compile)" in hung["reason"]
    wait_until(lambda: not built.processes(), limit_s=60)

    built.set_fault("none")
    built.config["devices"]["local"]["timeouts"] = {"compile": "1h"}
    again = built.planned_by(CSV)
    assert "compile/net/null/fp32/local" in again
    assert {job.split("/")[0] for job in again if "onnxruntime" in job} == {"time", "evaluate"}


def test_a_transient_failure_is_retried_at_once_and_again_by_the_next_run(built):
    row = "net/null/fp32/local/metrics.json"
    built.config["backends"] = ["null"]
    built.set_fault("kill")
    assert "trying again" in built.run(f"results/{row}")
    assert "lack of memory (the next run tries again" in built.json(row)["reason"]

    built.set_fault("none")
    assert "compile/net/null/fp32/local" in built.planned_by(f"results/{row}")
    assert (built.results / row).exists(), "a dry run removes nothing"
    built.run("results/net/null/fp32/local/artifact")
    assert built.json("_logs/compile/net/null/fp32/local.json")["status"] == "ok"


def test_a_compiler_that_reports_success_and_builds_nothing_has_failed(built):
    built.config["backends"] = ["null"]
    built.set_fault("lie")
    output = built.run("results/net/null/fp32/local/artifact", status=1)
    assert "reported success, but left model.onnx empty" in output.splitlines()[-1]


def test_a_missing_linker_is_named_before_any_job(built):
    row = "net/tvm/fp32/local/metrics.json"
    built.config["backends"] = ["tvm"]
    built.variables["CXX"] = "no-such-linker"
    output = built.run(f"results/{row}")
    assert output.index("TVM needs g++ or clang++") < output.index("Building DAG")
    assert "no-such-linker" in built.json(row)["reason"]


TWICE = (
    "models:\n  a: {source: a.onnx}\n  a: {source: b.onnx}\n",
    "line 3, column 3: 'a' is there twice",
)
DEEP = "models: " + "[" * 2000 + "]" * 2000, "line 1, column 28: it is nested more than 20 deep"
SNAKEMAKE = [sys.executable, "-m", "snakemake", "-s", PROJECT / "Snakefile"]


@pytest.mark.parametrize(
    ("command", "text", "cause"),
    [
        ([PROJECT / "run", "--configfile=config.yaml"], *DEEP),
        ([PROJECT / "run", "--configfiles", "fine.yaml", "config.yaml"], *DEEP),
        ([*SNAKEMAKE, "--configfile", "config.yaml"], *TWICE),
        (SNAKEMAKE, *DEEP),
    ],
    ids=["equals", "several", "snakemake", "default"],
)
def test_bad_yaml_is_refused_in_one_line_however_it_is_named(tmp_path, command, text, cause):
    (tmp_path / "fine.yaml").write_text("strict: true")
    (tmp_path / "config.yaml").write_text(text)
    result = subprocess.run([*command, "-n"], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 2
    assert result.stderr.endswith(f"config.yaml is not valid YAML: {cause}.\n")


def test_a_dotted_key_is_told_its_other_form(tmp_path):
    command = [PROJECT / "run", "--config", "model=m.onnx", "preprocess.size=48"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 2
    assert result.stderr.endswith("write 'preprocess={size: 48}'.\n")


def test_a_missing_config_file_gives_one_sentence(tmp_path):
    command = [PROJECT / "run", "--configfile", "gone.yaml"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (
        2,
        "edgebench: there is no config file 'gone.yaml'.\n",
    )
