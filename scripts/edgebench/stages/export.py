"""The `export` stage: fetch and check the source's files, and call its format's exporter."""

from pathlib import Path

from edgebench.api.plugins import Ref
from edgebench.api.source import About, Exporter, SourceInfo
from edgebench.errors import Failed
from edgebench.files import sha256_of, sha256_of_all, weights_file, write_json
from edgebench.privacy import shared_location
from edgebench.stages.requests import ExportRequest


def run(request: ExportRequest) -> None:
    exported, source = request.exported, request.source
    urls, found = request.urls or {}, {name: Path(file) for name, file in request.files.items()}
    for name, expected in request.checksums.items():
        if name in urls:
            from edgebench.sources.download import download  # a plug-in's lock may lack pooch

            found[name] = download(urls[name], expected)
        elif (actual := sha256_of(found[name])) != expected:
            raise Failed(f"{found[name]} has the SHA-256 {actual}, not {expected}")
    about = Ref[Exporter](request.exporter).load()(exported, source, **found, **request.settings)
    sha256 = sha256_of_all(found.values() or [exported, weights_file(exported)])
    defaults = About(origin=request.origin, preprocess={}, random_weights=False, notes=[])
    told: SourceInfo = {**defaults, "sha256": sha256, **about, **(request.stated or {})}
    write_json(source / "source.json", told | {"origin": shared_location(told["origin"])})
