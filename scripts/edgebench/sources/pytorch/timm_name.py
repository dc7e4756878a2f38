"""`timm:NAME` or `timm:NAME.TAG`, with timm's weights, the user's or random ones."""

from pathlib import Path
from typing import Any

import timm
import torch

from edgebench.api.source import About
from edgebench.errors import Failed
from edgebench.graph.shapes import ShapeSettings
from edgebench.sources.pytorch import hub
from edgebench.sources.pytorch.library import downloading, require_known
from edgebench.sources.pytorch.timm_model import export_timm, size_options
from edgebench.sources.pytorch.weights import with_state_dict


def export(
    exported: Path,
    source: Path,
    name: str,
    random: bool,
    shape: ShapeSettings,
    weights: Path | None = None,
) -> About:
    require_known(name, [*timm.list_models(), *timm.list_models(include_tags=True)], "timm")
    config = timm.get_pretrained_cfg(name)
    torch.manual_seed(0)

    def build(classes: int = config.num_classes, pretrained: bool = False) -> Any:
        options = size_options(config.to_dict(), shape)
        return timm.create_model(name, pretrained, num_classes=classes, **options)

    if random:
        model = build()
    elif weights:
        model = with_state_dict(build, config.num_classes or 1, weights, f"timm:{name}")
    elif (config.hf_hub_id or "").startswith("timm/"):
        return hub.export(exported, source, config.hf_hub_id, None, shape)
    elif config.has_weights:
        model = downloading(f"timm:{name}", lambda: build(pretrained=True))
    else:
        raise Failed(f"timm has no weights for {name}; set `weights` to a file or `random`")
    return export_timm(model, exported, source, shape, random)
