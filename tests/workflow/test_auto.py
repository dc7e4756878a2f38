"""`auto` and `keep_float` through the whole workflow."""

import yaml

from quantization.sensitivity.planted import outlier_net
from support import networks
from support.records import check_records


def test_a_choice_is_made_applied_and_read_back(study):
    networks.save(outlier_net(2, "weights", side=16), study.folder / "net.onnx")
    study.config["datasets"]["colours"] = {"images": "images", "calibration": "more"}
    networks.write_colour_folders(study.folder / "more", per_class=4, seed=1)
    study.config["precisions"] = {
        "auto": {"keep_float": ["conv2"], "equalize": True},
        "typo": {"use": "int8", "keep_float": ["conf2"]},
    }
    study.config["devices"]["local"]["baseline"] = {"precision": "auto"}  # builds no other variant
    variant = "results/net/onnxruntime/auto/local"
    targets = f"{variant}/metrics.json", f"{variant}/errors.csv", "results/net/choices/typo.yaml"
    assert "'conf2' (did you mean 'conv2'?)" in study.run(*targets, status=1).splitlines()[-1]

    keys = yaml.safe_load((study.results / "net/choices/auto.yaml").read_text())
    assert (keys["keep_float"], keys["equalize"]) == (["conv2"], True)
    row = study.json("net/onnxruntime/auto/local/metrics.json")
    detail, conv2 = row["detail"], 15 * 15 * 8 * 8 * 9
    assert detail["choice"]["float_macs"] == conv2 <= detail["macs_by_precision"]["fp32"]
    assert row["precision_share"] == detail["choice"]["int8_share"] < 1
    assert "conv3,Conv" in (study.results / "net/onnxruntime/auto/local/errors.csv").read_text()
    check_records(study.results, "manifest.json")
