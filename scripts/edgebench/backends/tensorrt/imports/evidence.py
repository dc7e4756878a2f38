"""An entry's files, read."""

import re
from dataclasses import dataclass
from pathlib import Path

from edgebench.backends.tensorrt.failures import SOURCE_LINE, UNINFORMATIVE
from edgebench.backends.tensorrt.imports.settings import Settings, settings_of
from edgebench.backends.tensorrt.logs import exports
from edgebench.backends.tensorrt.logs.console import Console, read_console
from edgebench.backends.tensorrt.logs.lines import read_text
from edgebench.backends.tensorrt.logs.placement import Placement, read_placement
from edgebench.backends.tensorrt.logs.timings import Profile
from edgebench.errors import Failed

# Not every path: a node's name, such as /layer1/conv/Conv, looks like one.
FOLDERS = re.compile(r"(?<![\w/.])(?:/(?:home|root|Users)|[A-Z]:\\Users)(?:[/\\][^\s/\\]+)*[/\\]")


@dataclass(frozen=True)
class Evidence:
    console: Console | None
    settings: Settings
    placement: Placement | None
    profile: Profile | None
    inferences: list[exports.Inference]
    information: list[exports.Layer]
    notes: list[str]


def read_evidence(files: dict[str, Path]) -> Evidence:
    """What goes into a report names no folder, of this host or of the one that wrote the log."""
    try:
        return _read(files)
    except Failed as error:
        raise Failed(_without_folders(str(error), files)) from None


def _without_folders(text: str, files: dict[str, Path]) -> str:
    for file in files.values():
        text = text.replace(str(file), file.name)
    return FOLDERS.sub("", text)


def _read(files: dict[str, Path]) -> Evidence:
    console, settings, placement, notes = None, Settings(), None, []
    if log := files.get("log"):
        console = read_console(log, excerpt=True)
        _require_success(console, log)
        settings = settings_of(console, read_text(log))
        if console.passed is None:
            notes.append("The log lacks trtexec's last line, which tells whether the run passed.")
        try:
            placement = read_placement(log, excerpt=True)
        except Failed as error:  # the times are good without it
            cause = _without_folders(str(error), files)
            notes.append(f"The log does not tell where layers ran: {cause}.")
    profile = console.profile if console else None
    if "profile" in files:
        profile = exports.read_profile(files["profile"])
    if profile and not (profile.iterations > 0 and any(row.total_ms for row in profile.layers)):
        raise Failed(f"the profile in {files.get('profile', log)} has timed nothing")
    inferences = exports.read_times(files["times"], settings.warm_up_ms) if "times" in files else []
    information = exports.read_layers(files["layer_info"]) if "layer_info" in files else []
    if profile and information:
        notes += _on_fit(profile, information, files["layer_info"])
    return Evidence(console, settings, placement, profile, inferences, information, notes)


def _require_success(console: Console, log: Path) -> None:
    has_times = console.summary or console.profile
    if console.passed is False or (console.passed is None and console.errors and not has_times):
        errors = [SOURCE_LINE.sub("", error.text).rstrip(":") for error in console.errors]
        causes = [text for text in errors if text and not UNINFORMATIVE.match(text)] or errors
        cause = "; ".join(causes[:2]) or "its errors went to stderr, so save the log with 2>&1"
        raise Failed(f"{log} is of a run that failed: {cause}")


def _on_fit(profile: Profile, information: list[exports.Layer], file: Path) -> list[str]:
    timed = {row.name for row in profile.layers}
    missing = timed - {layer.name for layer in information}
    if 2 * len(missing) > len(timed):
        raise Failed(
            f"{file} is of another engine than the profile: it lacks {len(missing)} of its "
            f"{len(timed)} layers"
        )
    return [f"The layer information lacks {len(missing)} of the timed layers."] if missing else []
