"""A Jetson's power modes through nvpmodel, and clocks through jetson_clocks."""

import re
from contextlib import suppress
from typing import TYPE_CHECKING, Dict, List, NamedTuple

from edgebench.agent import sysfs
from edgebench.agent.programs import excerpt, locate, run, run_as_root, unknown_format
from edgebench.agent.sysfs import board_path, sync
from edgebench.agent.system import usable_cores
from edgebench.api.driver import Command, Json, Setting
from edgebench.devices.boards.linux.driver import policies
from edgebench.errors import Failed, Transient

if TYPE_CHECKING:
    from edgebench.api.facts import Facts

# Given without its folder: jetson_clocks splits a path at spaces, and sudoers can spell it out.
STORED_CLOCKS = "clocks.conf"
ALIASES = {"gpu-gpc-0": "GPU"}  # Thor's. Its gpu-nvd-0 is the clock of the video engines.


class Mode(NamedTuple):
    id: int
    name: str


class Clock(NamedTuple):
    min_hz: int
    max_hz: int
    current_hz: int


def current_mode() -> Mode:
    return parse_mode(run([locate("nvpmodel"), "-q"]))


class PowerMode(Setting):
    def commands(self) -> List[Command]:
        modes, current, wanted = _modes(), current_mode(), self._wanted()
        # Before the GPU's first use nvpmodel makes such a change, and then refuses the way back.
        if modes.get(current, modes[wanted]) != modes[wanted]:
            raise _needs_reboot(wanted)
        return [] if wanted == current else [_switch_command(wanted), _switch_command(current)]

    def rule(self, command: Command) -> str:
        return " ".join([*command[:-1], "[0-9]" * len(command[-1])])

    def state(self) -> Json:
        return current_mode()._asdict()

    def change(self, before: Json) -> None:
        if Mode(**before) != self._wanted():
            self.restore(before)
            _switch(self._wanted())

    def read_back(self) -> Json:
        current, wanted = current_mode(), self._wanted()
        if current != wanted:
            raise Failed(f"the power mode reads {current.name}, not {wanted.name}")
        return {"power_mode": current.name}

    def restore(self, before: Json) -> None:
        _switch(Mode(**before))
        # nvpmodel's own record must reach the disk before the journal forgets the change.
        with suppress(OSError):
            sync(board_path("/var/lib/nvpmodel/status"))

    def outlasted_reboot(self) -> bool:
        # Any other mode is somebody's own choice since.
        return current_mode() == self._wanted()

    def facts(self, state: Json) -> "Facts":
        return {"power_mode": state["name"], "cores": usable_cores()}

    def _wanted(self) -> Mode:
        asked, modes = str(self.asked["power_mode"]), _modes()
        for mode in modes:
            if asked.upper() in (str(mode.id), mode.name.upper()):
                return mode
        offered = ", ".join(f"{mode.name} ({mode.id})" for mode in sorted(modes))
        raise Failed(f"the device has no power mode {asked}: choose one of {offered}")


class _ByJetsonClocks(Setting):
    def rule(self, command: Command) -> str:
        # In sudoers, a program alone may take any arguments, and "" means none.
        return " ".join(command if len(command) > 1 else [*command, '""'])


class Clocks(_ByJetsonClocks):
    """Locks the CPU, GPU and memory clocks at the most that the power mode allows."""

    def commands(self) -> List[Command]:
        options = [[], ["--show"], ["--store", STORED_CLOCKS], ["--restore", STORED_CLOCKS]]
        return [[locate("jetson_clocks"), *each] for each in options]

    def state(self) -> List[str]:
        return unlocked(self._show())

    def change(self, before: List[str]) -> None:
        if not before:
            return
        stored = self.folder / STORED_CLOCKS
        with suppress(FileNotFoundError):
            stored.unlink()  # or jetson_clocks asks whether to overwrite it
        output = self._run("--store", STORED_CLOCKS)
        if not stored.exists() or not stored.stat().st_size:
            raise Transient(f"jetson_clocks stored nothing in the workdir: {excerpt(output)}")
        self.restore(before)
        self._run()

    def read_back(self) -> Json:
        clocks = self._show()
        scaling = unlocked(clocks)
        if scaling:
            raise Failed(f"the clocks of {', '.join(scaling)} still scale after jetson_clocks")
        gpu_hz = max(clock.max_hz for name, clock in clocks.items() if name.startswith("GPU"))
        found = {"jetson_clocks": True, "gpu_mhz": round(gpu_hz / 1e6)}
        if "EMC" in clocks and clocks["EMC"].current_hz:
            found["ddr_mts"] = round(2 * clocks["EMC"].current_hz / 1e6)
        return found

    def restore(self, before: List[str]) -> None:
        self._run("--restore", STORED_CLOCKS)

    def is_restored(self, before: List[str]) -> bool:
        clocks = self._show()
        return set(before).intersection(clocks) <= set(unlocked(clocks))

    def _show(self) -> Dict[str, Clock]:
        return parse_clocks(self._run("--show"))

    def _run(self, *options: str) -> str:
        return run_as_root([locate("jetson_clocks"), *options], cwd=self.folder)


class OwnersClocks(_ByJetsonClocks):
    """A change of power mode undoes the board owner's own jetson_clocks. This locks them again."""

    def commands(self) -> List[Command]:
        if self.state() and PowerMode(self.asked, self.folder).commands():
            return [[locate("jetson_clocks")]]
        return []

    def state(self) -> bool:
        """Whether they are locked, from sysfs: `jetson_clocks --show` would need root."""
        limits = [
            (sysfs.text(policy / "scaling_min_freq"), sysfs.text(policy / "scaling_max_freq"))
            for policy in policies()
        ]
        locked = [lowest == highest for lowest, highest in limits if lowest]
        return bool(locked) and all(locked)

    def change(self, before: bool) -> None:
        if self.commands():
            self.restore(before)

    def read_back(self) -> Json:
        return {}

    def restore(self, before: bool) -> None:
        run_as_root([locate("jetson_clocks")])

    def is_restored(self, before: bool) -> bool:
        return not before or self.state()


def parse_mode(output: str) -> Mode:
    """From `nvpmodel -q`."""
    match = re.search(r"^NV Power Mode: *(\S+)\s+(\d+)\s*$", output, re.MULTILINE)
    if not match:
        raise unknown_format("the output of `nvpmodel -q`", output)
    return Mode(int(match.group(2)), match.group(1))


def parse_modes(text: str) -> Dict[Mode, List[str]]:
    """The modes in /etc/nvpmodel.conf, each with its masks of the GPU's units that are off."""
    modes = {}
    for section in re.split(r"^\s*<", re.sub(r"#.*", "", text), flags=re.MULTILINE):
        match = re.match(r"\s*POWER_MODEL\s+ID=(\d+)\s+NAME=([^\s>]+)", section)
        if match:
            masks = re.findall(r"(\w+_PG_MASK)\s+(\w+)", section)
            modes[Mode(int(match.group(1)), match.group(2))] = sorted(map(" ".join, masks))
    if not modes:
        raise unknown_format("/etc/nvpmodel.conf", text)
    return modes


def parse_clocks(output: str) -> Dict[str, Clock]:
    """From `jetson_clocks --show`: cpu0 and so on (those online), GPU, EMC, DLA0_CORE and more."""
    clocks = {}
    pattern = r"^([\w-]+):?(.*) MinFreq=(\d+) MaxFreq=(\d+) CurrentFreq=(\d+)\b"
    for name, status, *rates in re.findall(pattern, output, re.MULTILINE):
        if "Online=0" not in status:
            unit_hz = 1000 if name.startswith("cpu") else 1
            clocks[ALIASES.get(name, name)] = Clock(*(int(rate) * unit_hz for rate in rates))
    if "cpu0" not in clocks or not any(name.startswith("GPU") for name in clocks):
        raise unknown_format("the output of `jetson_clocks --show`", output)
    return clocks


def unlocked(clocks: Dict[str, Clock]) -> List[str]:
    """The CPU and GPU clocks that can still scale. The others keep their range when locked."""
    return [
        name
        for name, clock in clocks.items()
        if name.startswith(("cpu", "GPU")) and clock.min_hz != clock.max_hz
    ]


def _modes() -> Dict[Mode, List[str]]:
    text = sysfs.text(board_path("/etc/nvpmodel.conf"))
    if not text:
        raise Transient("/etc/nvpmodel.conf cannot be read: install NVIDIA's nvpmodel")
    return parse_modes(text)


def _switch_command(mode: Mode) -> Command:
    return [locate("nvpmodel"), "-m", str(mode.id)]


def _switch(mode: Mode) -> None:
    # Should nvpmodel ask whether to reboot, it reads the end of its input, and changes nothing.
    try:
        output = run_as_root(_switch_command(mode))
    except Failed as error:
        if "Reboot required" not in str(error):
            raise
        output = str(error)
    if "Reboot required" in output:
        raise _needs_reboot(mode)
    # It records the new mode even if it could not apply all of it.
    if "NVPM ERROR" in output:
        raise Failed(f"nvpmodel could not switch to {mode.name}: {excerpt(output)}")


def _needs_reboot(mode: Mode) -> Failed:
    return Failed(
        f"the power mode {mode.name} needs a reboot, which edgebench never does: run "
        f"`sudo nvpmodel -m {mode.id}` on the device yourself"
    )
