from pathlib import Path

import onnx

from edgebench.sources.registry import identify
from edgebench.study import fingerprints
from support import networks


def test_external_weights_are_among_a_models_files(tmp_path):
    file = tmp_path / "m.onnx"
    onnx.save(networks.colour_net(), file, save_as_external_data=True, location="weights é.bin")
    source = identify({"source": str(file)}, lambda text, where: Path(text), "")
    assert source.watched == [file, tmp_path / "weights é.bin"]


def test_a_functions_fingerprint_follows_the_modules_beside_it(tmp_path):
    def fingerprint(name, helper, unrelated):
        (tmp_path / name).mkdir()
        files = {"mine.py": "import helper", "helper.py": helper, "unrelated.py": unrelated}
        for file, text in files.items():
            (tmp_path / name / file).write_text(text)
        return fingerprints.of_user_path(tmp_path / name / "mine.py")

    assert fingerprint("a", "1", "1") == fingerprint("b", "1", "2") != fingerprint("c", "2", "1")
