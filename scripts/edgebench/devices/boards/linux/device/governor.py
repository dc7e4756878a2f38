"""The governor of the CPU's clocks."""

import re
from pathlib import Path
from typing import Dict, List

from edgebench.agent import sysfs
from edgebench.agent.programs import locate, run_as_root
from edgebench.agent.sysfs import board_path
from edgebench.api.driver import Command, Json, Setting
from edgebench.errors import Failed, Transient

CPUFREQ = "/sys/devices/system/cpu/cpufreq"
PINNED = "performance"


def policies() -> List[Path]:
    """A folder for each group of cores that share a clock."""
    return sorted(board_path(CPUFREQ).glob("policy[0-9]*"))


class Governor(Setting):
    def commands(self) -> List[Command]:
        online = self.state()
        if not online:
            raise Failed(
                f"`pin_clocks` needs cpufreq, and the device has nothing in {CPUFREQ} (a virtual "
                "machine, or a kernel that never scales its clocks): leave `pin_clocks` out"
            )
        for policy in online:
            offered = sysfs.text(board_path(CPUFREQ) / policy / "scaling_available_governors")
            if offered and PINNED not in offered.split():
                raise Transient(
                    f"`pin_clocks` needs the {PINNED} governor, and the kernel has only {offered}: "
                    "load it with `modprobe cpufreq_performance`, or leave `pin_clocks` out"
                )
        return [_tee(policy.name) for policy in policies()]

    def rule(self, command: Command) -> str:
        # No `*`: in sudoers it also matches spaces, and so any further file.
        return re.sub(r"\d(?=\d*/scaling_governor$)", "[0-9]", super().rule(command))

    def state(self) -> Dict[str, str]:
        governors = {policy.name: sysfs.text(policy / "scaling_governor") for policy in policies()}
        return {policy: governor for policy, governor in governors.items() if governor}

    def change(self, before: Dict[str, str]) -> None:
        self.restore(dict.fromkeys(before, PINNED))

    def read_back(self) -> Json:
        governors = sorted(set(self.state().values()))
        if governors != [PINNED]:
            raise Failed(f"the governor reads {' and '.join(governors)}, not {PINNED}")
        return {"governor": PINNED}

    def restore(self, before: Dict[str, str]) -> None:
        for policy in self._differing(before):
            run_as_root(_tee(policy), text=before[policy] + "\n")

    def is_restored(self, before: Dict[str, str]) -> bool:
        return not self._differing(before)

    def _differing(self, wanted: Dict[str, str]) -> List[str]:
        return [policy for policy, now in self.state().items() if wanted.get(policy, now) != now]


def _tee(policy: str) -> Command:
    return [locate("tee"), str(board_path(CPUFREQ) / policy / "scaling_governor")]
