"""`compare_to` and `min_change` become a Comparison."""

from pathlib import Path
from typing import Any

from edgebench import paths
from edgebench.analysis.regression.summaries import read_summary
from edgebench.errors import ConfigError, Failed
from edgebench.study.config import existing_path
from edgebench.study.entities import Comparison

KINDS = ("speed", "quality", "size")
DEFAULT_MIN_CHANGE = {"speed": 0.05, "size": 0.05}  # that of quality is each model's max_drop


def build_comparison(config: dict[str, Any], folders: list[Path]) -> Comparison | None:
    if "compare_to" not in config:
        return None
    if "models" not in config:
        raise ConfigError("compare_to: the study has no `models`, and so nothing to compare.")
    earlier = existing_path(config["compare_to"], folders, "compare_to")
    if earlier.resolve() == Path(paths.SUMMARY_CSV).resolve():
        raise ConfigError("compare_to: this run rewrites that file; compare to a copy of it.")
    try:
        read_summary(earlier)
    except Failed as error:
        raise ConfigError(f"compare_to: {error}.") from None
    stated = config.get("min_change", {})
    if not isinstance(stated, dict):
        stated = dict.fromkeys(KINDS, stated)
    return Comparison(earlier, DEFAULT_MIN_CHANGE | stated)
