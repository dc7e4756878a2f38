"""A job with its fingerprint."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from edgebench import paths
from edgebench.engine import fingerprints
from edgebench.engine.fingerprints import with_imports
from edgebench.engine.job import Job
from edgebench.study.entities import Model, Study
from edgebench.tasks.settings import Decoding

RUNNER = ("edgebench.agent.session", "edgebench.agent.__main__")


def decoding_of(model: Model) -> Decoding:
    file = model.detector and model.detector["file"]
    files = with_imports([Path(file)], Path(file).parent) if file else []
    return {"selection": model.selection, "files": list(map(str, files))}


def decoder_inputs(study: Study, model: str) -> dict[str, Any]:
    """The reference's record lists the files that a decoder of the user's reads."""
    record = paths.record("reference").format(model=model)
    return {"decoder_record": record} if study.models[model].has_own_decoder else {}


def job(
    stage: str,
    wildcards: Any,
    function: str,
    environments: Sequence[str],
    settings: dict[str, Any] | None = None,
    user_paths: Iterable[Path] = (),
    modules: Sequence[str] = (),  # those that the function loads by name
    salt: object = None,
    **flags: Any,
) -> Job:
    loaded = tuple(name.partition(":")[0] for name in (function, *modules))
    code = fingerprints.of_code(loaded, tuple(environments))
    fingerprint = fingerprints.digest([code, salt, *map(fingerprints.of_user_path, user_paths)])
    subject = "/".join(wildcards)
    return Job(stage, subject, function, list(environments), fingerprint, settings or {}, **flags)
