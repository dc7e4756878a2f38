"""What has been changed on a board and not yet put back. It is on disk before each change."""

import json
import platform
from pathlib import Path
from typing import TYPE_CHECKING, Any, List, NamedTuple

from edgebench.agent import sysfs
from edgebench.agent.channel import Message
from edgebench.agent.sysfs import board_path, sync
from edgebench.api.driver import Setting, settings_for
from edgebench.errors import Failed, Transient

if TYPE_CHECKING:
    from edgebench.api.facts import Facts


def journal_folder(root: Path) -> Path:
    """Where this machine keeps its journal: machines may share a home folder. Earlier releases
    left theirs there too, so the path stays."""
    return root / "tuning" / platform.node()


class Entry(NamedTuple):
    setting: Setting
    before: Any
    facts: "Facts"
    boot: str


class Journal:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "journal.json"

    def note(self, setting: Setting, before: Any) -> None:
        self._write([*self._read(), Entry(setting, before, setting.facts(before), _boot())])

    def undo(self) -> None:
        """Put back all that can be, last change first. The rest stays noted for the next try."""
        left: List[Entry] = []
        errors = []
        for entry in reversed(self._read()):
            try:
                _undo(entry)
            except (Failed, OSError) as error:
                left.insert(0, entry)
                errors.append(str(error))
        self._write(left)
        if errors:
            raise Transient(
                f"THE DEVICE'S SETTINGS WERE NOT RESTORED: {'; '.join(errors)}; the next job on it "
                f"tries again, or restore what {self.path} lists by hand and delete that file"
            )

    def resting_facts(self) -> "Facts":
        """What a probe would find if the changes were undone."""
        facts: "Facts" = {}
        for entry in filter(_in_force, self._read()):
            facts.update(entry.facts)
        return facts

    def _read(self) -> List[Entry]:
        try:
            return [self._entry(**record) for record in json.loads(self.path.read_text())]
        except FileNotFoundError:
            return []
        except ImportError as error:
            raise Transient(
                f"{self.path} lists settings to restore that need {error.name}: run a job of the "
                "device whose `board` changed them, or restore them by hand and delete that file"
            ) from None
        except (ValueError, TypeError, KeyError):
            raise Transient(
                f"{self.path}, which lists settings to restore, is damaged: check the device's "
                "power mode and clocks by hand, then delete that file"
            ) from None

    def _entry(self, setting: str, asked: Message, **rest: Any) -> Entry:
        settings = {type(each).__name__: each for each in settings_for(asked, self.path.parent)}
        return Entry(settings[setting], **rest)

    def _write(self, entries: List[Entry]) -> None:
        records = [
            dict(entry._asdict(), setting=type(entry.setting).__name__, asked=entry.setting.asked)
            for entry in entries
        ]
        if records:
            draft = self.path.with_suffix(".draft")
            draft.write_text(json.dumps(records, indent=1))
            sync(draft)
            draft.replace(self.path)
        elif self.path.exists():
            self.path.unlink()
        else:
            return
        sync(self.path.parent)


def _undo(entry: Entry) -> None:
    setting, before = entry.setting, entry.before
    if _in_force(entry) and not setting.is_restored(before):
        setting.restore(before)
        if not setting.is_restored(before):
            now, wanted = json.dumps(setting.state()), json.dumps(before)
            raise Failed(f"{type(setting).__name__} reads {now}, not {wanted}")


def _in_force(entry: Entry) -> bool:
    """A reboot resets governors and clocks, and what they were before it no longer matters."""
    return entry.boot == _boot() or entry.setting.outlasted_reboot()


def _boot() -> str:
    return sysfs.text(board_path("/proc/sys/kernel/random/boot_id"))
