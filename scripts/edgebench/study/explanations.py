"""The files beside the variants' rows that the summary is made of."""

from collections.abc import Iterable

from edgebench import paths
from edgebench.study.entities import Study, Variant


def summary_inputs(study: Study) -> dict[str, list[str]]:
    profiled = _profiled(study)
    rounded = [each for each in study.variants if study.precisions[each.precision].kind.rounds]
    return {
        "profiles": _files(paths.PROFILE, profiled),
        "profile_records": _files(paths.record("profile"), profiled),
        "errors": _files(paths.ERRORS, rounded if "errors" in study.explain else []),
        "imports": [paths.IMPORTED_METRICS.format(imported=name) for name in study.imports],
    }


def tables(study: Study) -> list[str]:
    """For the default target, so that deleting one builds it again."""
    imported = [paths.IMPORTED_LAYERS.format(imported=name) for name in study.imports]
    return [*_files(paths.LAYERS, _profiled(study)), *summary_inputs(study)["errors"], *imported]


def _profiled(study: Study) -> list[Variant]:
    return study.variants if "layers" in study.explain else []


def _files(pattern: str, variants: Iterable[Variant]) -> list[str]:
    return [pattern.format(**each._asdict()) for each in variants]
