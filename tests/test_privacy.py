import json

import pytest

from edgebench.privacy import without_credentials
from edgebench.study import config
from edgebench.study.applied import applied_config
from edgebench.study.build import build_study


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("ffmpeg -i rtsp://me:p@ss@cam/1 -f null", "ffmpeg -i rtsp://...@cam/1 -f null"),
        (
            '{"url": "https://h/m.onnx?token=a&b", "c": 1}',
            '{"url": "https://h/m.onnx?...", "c": 1}',
        ),
        ("hf://timm/resnet18@abc, or me@pi?", "hf://timm/resnet18@abc, or me@pi?"),
    ],
)
def test_only_a_urls_login_and_query_go(text, shown):
    assert without_credentials(text) == shown


def test_a_rows_config_has_none():
    settings = {
        "models": {"m": {"source": "https://me:secret@h/m.onnx?secret", "sha256": "0" * 64}},
        "background_command": 'play "rtsp://me:secret@cam?secret"',
        "devices": {"pi": {"ssh": "secret@pi", "end_to_end": None}},
    }
    study = build_study(*config.load(settings, {}))
    stated = json.dumps(applied_config(study, study.variants[0]))
    assert "secret" not in stated and "h/m.onnx" in stated
