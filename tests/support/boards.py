"""Made-up boards: a tree of files with fakes for sudo and the vendors' programs.

Under $EDGEBENCH_BOARD_ROOT the runner looks for files and programs in that tree alone.
"""

import re
import shutil
from pathlib import Path

PROGRAMS = Path(__file__).with_name("board_programs")
CPUFREQ = "sys/devices/system/cpu/cpufreq"
# Modes 2 and 3 need a reboot; only mode 2 shows it in its mask.
NVPMODEL_CONF = """\
# < POWER_MODEL ID=id_num NAME=mode_name >
< PARAM TYPE=FILE NAME=TPC_POWER_GATING >
TPC_PG_MASK /sys/devices/gpu.0/tpc_pg_mask
< POWER_MODEL ID=0 NAME=MAXN >
TPC_POWER_GATING TPC_PG_MASK 0
< POWER_MODEL ID=1 NAME=5W >
TPC_POWER_GATING TPC_PG_MASK 0
< POWER_MODEL ID=2 NAME=MODE_7W >
TPC_POWER_GATING TPC_PG_MASK 252
< POWER_MODEL ID=3 NAME=MODE_10W >
TPC_POWER_GATING TPC_PG_MASK 0
< PM_CONFIG DEFAULT=0 >
"""


class Board:
    """Has two clusters with governors of their own, and a user whom sudo allows everything."""

    def __init__(self, root):
        self.root = root
        self.write("proc/sys/kernel/random/boot_id", "first")
        self.write("proc/cpuinfo", Path("/proc/cpuinfo").read_text())
        self.log_in(uid=1000)
        self.allow("ALL")
        shutil.copy(PROGRAMS / "common.sh", root)
        self._install("usr/bin/sudo", "usr/bin/tee")
        for policy, governor in [("policy0", "schedutil"), ("policy4", "ondemand")]:
            folder = f"{CPUFREQ}/{policy}"
            self.write(f"{folder}/scaling_governor", governor)
            self.write(f"{folder}/scaling_available_governors", "ondemand performance schedutil")
            self.write(f"{folder}/scaling_min_freq", 102000)
            self.write(f"{folder}/scaling_max_freq", 1428000)

    def as_jetson(self):
        self._install("usr/sbin/nvpmodel", "usr/bin/jetson_clocks")
        self._name("NVIDIA Jetson Nano Developer Kit", "nvidia,jetson-nano", "nvidia,tegra210")
        self.write("etc/nv_tegra_release", "# R32 (release), REVISION: 4.3, GCID: 21589087")
        self.write("etc/nvpmodel.conf", NVPMODEL_CONF)
        self.write("var/lib/nvpmodel/status", 0)
        self.write("gpu/min_freq", 76800000)
        self.write("gpu/max_freq", 921600000)
        return self

    def as_ti(self, soc="AM62Ax", compatible="ti,am62a7", c7x=("211-0",), ddr="170-1"):
        self._install("usr/bin/k3conf")
        self._name(f"Texas Instruments {soc} SK", "ti,sk", compatible)
        self.write("soc", soc)
        for clock in c7x:
            self.write(f"clocks/{clock}", 850000000)
            self.write(f"clocks/{clock[:-1]}7", 500000000)
        self.write(f"clocks/{ddr}", 933333333)
        return self

    def write(self, path, value):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(f"{value}\n")

    def read(self, path):
        return (self.root / path).read_text().strip()

    def log_in(self, uid):
        self.write("proc/self/status", f"Uid:\t{uid}\t{uid}\t{uid}\t{uid}")

    def allow(self, *rules):
        (self.root / "etc").mkdir(exist_ok=True)
        (self.root / "etc/sudoers").write_text("".join(f"{rule}\n" for rule in rules))

    def follow(self, advice):
        """Allow just what the sudoers line in a message does."""
        self.allow(*re.search(r"ALL=\(root\) NOPASSWD: (.*?)`", advice)[1].split(", "))

    def fault(self, program, script):
        """Shell code that the program runs first."""
        self.write(f"faults/{program}", script)

    def sudo_calls(self):
        return self.read("sudo.log").splitlines() if (self.root / "sudo.log").exists() else []

    def state(self):
        """All that a setting can change."""
        patterns = [f"{CPUFREQ}/*/*", "gpu/*", "clocks/*", "var/lib/nvpmodel/*"]
        files = [file for pattern in patterns for file in self.root.glob(pattern)]
        return {str(file.relative_to(self.root)): file.read_text().strip() for file in files}

    def _name(self, model, *compatible):
        (self.root / "proc/device-tree").mkdir(exist_ok=True)
        (self.root / "proc/device-tree/model").write_text(model + "\0")
        (self.root / "proc/device-tree/compatible").write_text("\0".join([*compatible, ""]))

    def _install(self, *paths):
        for path in paths:
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(PROGRAMS / Path(path).name, self.root / path)
