"""The `deploy` stage."""

import shutil
from pathlib import Path

from edgebench.agent.pipeline import DESCRIPTION
from edgebench.analysis.recommendation import decide
from edgebench.analysis.rivals import judged
from edgebench.analysis.rows import group_rows, variant_name
from edgebench.api.manifest import Manifest
from edgebench.api.row import Row
from edgebench.files import read_json, require_free_space, write_json
from edgebench.privacy import redact_json, shared_options
from edgebench.report.content.recommendation import explain, headline
from edgebench.report.deployment.library import RUN_SCRIPTS, write_library
from edgebench.report.deployment.readme import readme
from edgebench.stages.requests import DeployRequest
from edgebench.tasks.pipeline_folder import write_pipeline
from edgebench.tasks.settings import Decoding

PIPELINE = "edgebench.agent.pipeline.steps", "edgebench.agent.pipeline.images"


def run(request: DeployRequest) -> None:
    folder = request.folder
    """Without a variant to recommend, the folder holds only the reasons."""
    rows = [read_json(file) for file in request.metrics]
    rows = judged(rows, {row["model"]: request.requirements for row in rows})
    recommendation = decide(*group_rows(rows))
    takes_images = False
    if winner := recommendation.winner:
        artifact = next(a for a, row in zip(request.artifacts, rows, strict=True) if row is winner)
        takes_images = _package(
            winner, artifact, request.inputs, folder, request.decoding, request.decoder_record
        )
        why = {
            "headline": headline(recommendation),
            "reasons": list(explain(recommendation)),
            "outcomes": {variant_name(row): recommendation.standing(row) for row in rows},
        }
        write_json(folder / "provenance.json", {"recommendation": why, **winner})
    layout = read_json(folder / DESCRIPTION)["layout"] if takes_images else None
    text = readme(recommendation, takes_images, (layout or {}).get("left_behind", []))
    (folder / "README.md").write_text(text, encoding="utf-8")


def _package(
    winner: Row,
    artifact: Path,
    inputs: Path,
    folder: Path,
    decoding: Decoding,
    decoder_record: Path | None,
) -> bool:
    manifest = read_json(artifact / "manifest.json")
    require_free_space(folder, winner["size_bytes"], "the artifact's copy")
    write_json(folder / "artifact/manifest.json", _shared(manifest))
    for name in manifest["files"]:
        copy = folder / "artifact" / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(artifact / name, copy)
    takes_images = write_pipeline(folder, inputs, manifest["outputs"], decoding, decoder_record)
    write_library(folder, manifest["runtime"], PIPELINE if takes_images else ())
    script = RUN_SCRIPTS / ("on_images.py" if takes_images else "on_arrays.py")
    shutil.copyfile(script, folder / "run.py")
    needed = [*_runtime_pins(winner, manifest), "numpy", *["pillow"] * takes_images]
    (folder / "requirements.txt").write_text("".join(f"{line}\n" for line in needed))
    return takes_images


def _shared(manifest: Manifest) -> Manifest:
    """The runtime needs the paths of its plugins, and expands a `~` in them."""
    options = manifest["options"]
    shared = shared_options(options) | {key: options[key] for key in ["plugins"] if key in options}
    return redact_json(manifest | {"options": shared, "python": shared_options(manifest["python"])})


def _runtime_pins(winner: Row, manifest: Manifest) -> list[str]:
    """The versions that it was measured with. A vendor's build is on no package index."""
    runtimes, versions = manifest["runtimes"], winner["detail"]["runtime"].items()
    if manifest["python"] or not any(runtime["wheel"] for runtime in runtimes):
        ran = ", ".join(f"{name} {version}" for name, version in versions)
        return [f"# and the device's own {ran}"]
    return [f"{name}=={version}" for name, version in versions]
