"""Which files in results/ edgebench made. It replaces and removes no others.

Each job lists its files before it publishes them, in a place that Snakemake never clears.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from edgebench import paths
from edgebench.engine.records import Record
from edgebench.engine.stamps import LARGEST_HASHED_BYTES, stamp
from edgebench.files import read_json, weights_file, write_json

# People edit what these stages write, and other programs write files of the same names.
READ_BY_PEOPLE = ("collect", "report", "page", "compare", "deploy")
LITTER = {".snakemake_timestamp", "__pycache__", ".DS_Store", "Thumbs.db"}
# For a folder without listings: what those two outputs can hold.
USUAL_FILE = re.compile(
    r"figures/(tradeoff|latency|footprint|resources|timeline|layers|roofline|curves|boxes|confusion"
    r"|classes)-.+\.(png|svg)"
    r"|[^/]+/deploy/[^/]+/((artifact|inference|decoder)/.+|README.md|run.py|requirements.txt"
    r"|provenance.json|pipeline.json)"
)
PUBLISHING_S = 10  # from a job's end until Snakemake has touched its files

Listing = dict[str, str | None]  # each file, with its stamp where an edit must be noticed


def note_made(record: str, staged: dict[str, Path]) -> None:
    """`staged` has, for each output, where it lies until it is published."""
    listing: Listing = {}
    for output, place in staged.items():
        for file in _files(place) if _is_shown(output) else ():
            published = Path(output).parent / file.relative_to(place.parent)
            listing[str(published)] = _stamp_for(record, file)
    if listing:
        write_json(_listing_file(record), listing)


def not_ours(record: str, outputs: Iterable[str]) -> Iterator[Path]:
    listing = _listing(record)
    for output in filter(_is_shown, outputs):
        yield from (file for file in _files(Path(output)) if not _is_as_made(file, listing))


def withdraw(record: str) -> list[Path]:
    """Remove a job's files, and the folders that this leaves empty. Gives the files."""
    listing = _listing(record)
    ours = [file for file in map(Path, listing) if file.exists() and _is_as_made(file, listing)]
    for file in ours:
        file.unlink()
    folders = {each for file in ours for each in file.parents if len(each.parts) > 1}
    for folder in sorted(folders, reverse=True):
        (folder / ".snakemake_timestamp").unlink(missing_ok=True)
        with suppress(OSError):
            folder.rmdir()
    Path(record).unlink(missing_ok=True)
    _listing_file(record).unlink(missing_ok=True)
    return ours


def records_with_files(stage: str) -> list[str]:
    listings = Path(paths.MADE, stage).rglob("*.json")
    return [f"{paths.LOGS}/{file.relative_to(paths.MADE)}" for file in listings if file.is_file()]


def adopt() -> None:
    """Where there are no listings, as in a folder of the first release, the records tell."""
    if Path(paths.MADE).exists():
        return
    draft = Path(paths.STAGING, "made")
    draft.mkdir(parents=True)
    for path in Path(paths.LOGS).rglob("*.json"):
        listing = {str(file): _stamp_for(str(path), file) for file in _told_by(path)}
        if listing:
            write_json(draft / path.relative_to(paths.LOGS), listing)
    draft.rename(paths.MADE)


def _told_by(path: Path) -> Iterator[Path]:
    if not (record := Record.find(path)):
        return
    latest = record.finished + PUBLISHING_S
    is_copy = path.stat().st_mtime > latest  # whose files' dates tell nothing
    is_open = paths.job_of(str(path))[0] in READ_BY_PEOPLE
    for output in map(Path, filter(_is_shown, record.outputs)):
        for file in _files(output):
            is_usual = file == output or USUAL_FILE.fullmatch(str(file.relative_to(paths.RESULTS)))
            if not is_open or (is_usual and (is_copy or file.stat().st_mtime <= latest)):
                yield file


def with_weights(output: Path) -> list[Path]:
    """The files that an output may consist of. Snakemake knows only the last."""
    return [weights_file(output), output] if output.suffix == ".onnx" else [output]


def _is_shown(output: str) -> bool:
    inner = (f"{paths.WORK}/", f"{paths.LOGS}/")
    return output.startswith(f"{paths.RESULTS}/") and not output.startswith(inner)


def _files(output: Path) -> list[Path]:
    found = output.rglob("*") if output.is_dir() else with_weights(output)
    return sorted(each for each in found if each.is_file() and LITTER.isdisjoint(each.parts))


def _stamp_for(record: str, file: Path) -> str | None:
    is_edited = paths.job_of(record)[0] in READ_BY_PEOPLE
    return stamp(file) if is_edited and file.stat().st_size <= LARGEST_HASHED_BYTES else None


def _is_as_made(file: Path, listing: Listing) -> bool:
    was = listing.get(str(file))
    return stamp(file) == was if was else str(file) in listing


def _listing(record: str) -> Listing:
    file = _listing_file(record)
    return read_json(file) if file.exists() else {}


def _listing_file(record: str) -> Path:
    return Path(paths.MADE) / Path(record).relative_to(paths.LOGS)
