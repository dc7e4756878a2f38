"""The `compile` stage, whichever backend builds."""

import pytest

from edgebench.backends.registry import BACKENDS
from edgebench.errors import Failed
from edgebench.files import write_json
from edgebench.stages.requests import CompileRequest


def test_an_empty_model_gets_no_manifest(tmp_path):
    backend, artifact = BACKENDS["litert"], tmp_path / "artifact"
    artifact.mkdir()
    (graph := tmp_path / "empty.tflite").touch()
    write_json(interface := tmp_path / "interface.json", {"quantized": False})
    compiler, manifest = backend.compiler, backend.deployment()
    with pytest.raises(Failed, match=r"left model\.tflite empty"):
        CompileRequest(
            graph=graph,
            interface=interface,
            artifact=artifact,
            precision="fp32",
            compiler=compiler,
            target={},
            manifest=manifest,
        ).run()
    assert not (artifact / "manifest.json").exists()
