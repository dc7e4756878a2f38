"""A run in a folder that also holds the user's work."""

import hashlib
import socket
from pathlib import Path

import onnx
import pytest

from support import networks
from support.servers import serving


def test_the_users_files_stay_and_what_the_study_no_longer_makes_goes(built):
    mine, deployed = built.results / "figures/loss.png", built.results / "net/deploy/local"
    mine.write_text("mine")
    built.config |= {"requirements": {"max_size_mb": 1e-9}, "compare_to": "before.csv"}
    (built.folder / "before.csv").write_bytes((built.results / "summary.csv").read_bytes())
    assert "would replace results/figures/loss.png" in built.run(status=2)
    assert (deployed / "run.py").exists()

    output = built.run("gate")
    assert "The gate passes" in output and "removed results/net/deploy/local" in output
    assert not deployed.exists()

    built.run("results/net/deploy/local")
    del built.config["compare_to"]
    built.run("results/net/exported.onnx")  # for which there is nothing to do
    assert deployed.exists() and not (built.results / "compare.md").exists()

    built.config["models"] = {"renamed": built.model("net.onnx")}
    built.run("--list-rules")
    assert deployed.exists()
    built.run("results/renamed/exported.onnx")
    assert not deployed.exists()
    assert mine.read_text() == "mine"


@pytest.mark.slow
def test_nothing_that_a_run_leaves_holds_a_secret(study, tmp_path):
    model = networks.colour_net()
    model.graph.node[0].doc_string = 'File "/home/SECRET/train.py", line 1'
    onnx.helper.set_model_props(model, {"description": "trained on /home/SECRET/data.yaml"})
    content = model.SerializeToString()
    with serving({"/net.onnx": content}) as site, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = site.url.replace("://", "://SECRET:SECRET@")
        sha256 = hashlib.sha256(content).hexdigest()
        study.config["models"] = {
            "net": study.model(f"{url}/net.onnx?token=SECRET", sha256=sha256),
            "gone": study.model(f"{url}/gone.onnx?token=SECRET", sha256="0" * 64),
        }
        study.config["devices"] = {
            "jp5.1": {"threads": 1, "power_command": "echo SECRET >&2; SECRET"},
            "pi": {"ssh": "SECRET@127.0.0.1", "port": deaf.getsockname()[1]},
        }
        study.run("--config", "background_command=SECRET --token SECRET")
    left = [each for folder in ("results", ".snakemake") for each in (tmp_path / folder).rglob("*")]
    left.remove(study.results / "net/exported.onnx")  # the model as it was given
    home = f"{Path.home()}/".encode()
    telling = [
        each
        for each in filter(Path.is_file, left)
        if b"SECRET" in (text := each.read_bytes()) or (home in text and "_work" not in each.parts)
    ]
    assert telling == []
    assert (study.results / "net/deploy/jp5.1/provenance.json").exists()
