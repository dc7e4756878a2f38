"""`hf://timm/NAME`: one of timm's repositories on the model hub."""

from pathlib import Path

import timm

from edgebench.api.source import About
from edgebench.graph.shapes import ShapeSettings
from edgebench.sources.hub_files import download_snapshot
from edgebench.sources.pytorch.timm_model import export_timm, size_options


def export(
    exported: Path, source: Path, repository: str, revision: str | None, shape: ShapeSettings
) -> About:
    snapshot = download_snapshot(repository, revision)
    options = size_options(snapshot.timm_config, shape)
    model = timm.create_model(f"local-dir:{snapshot.folder}", pretrained=True, **options)
    return export_timm(model, exported, source, shape) | {"origin": snapshot.origin}
