"""What the probe makes of a CPU: its name, its architecture, and whether it is real."""

import platform
import sys

import pytest

from edgebench.agent.probe import is_emulated
from edgebench.agent.processor import architecture, cpu_name

X86, ARM = 62, 183  # ELF's numbers


def arm_cores(*parts, implementer="0x41"):
    core = "model name\t: ARMv8 Processor rev 1 (v8l)\nCPU implementer\t: {}\nCPU part\t: {}\n\n"
    return "".join(core.format(implementer, part) for part in parts)


@pytest.mark.parametrize(
    ("cpuinfo", "name"),
    [
        ("model name\t: AMD EPYC 9B14\n\n" * 2, "AMD EPYC 9B14"),
        (arm_cores("0xd42", "0xd42"), "Cortex-A78AE"),
        (arm_cores("0xd0b", "0xd05", "0xd05"), "Cortex-A55 + Cortex-A76"),
        (arm_cores("0x001", implementer="0x51"), "implementer 0x51 part 0x001"),
    ],
)
def test_cpu_name(cpuinfo, name):
    assert cpu_name(cpuinfo) == name


@pytest.mark.parametrize(("bits", "expected"), [(64, "aarch64"), (32, "armv7l")])
def test_the_architecture_is_pythons_and_not_the_kernels(monkeypatch, bits, expected):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    monkeypatch.setattr(sys, "maxsize", 2 ** (bits - 1) - 1)
    assert architecture() == expected


@pytest.mark.parametrize(
    ("cpuinfo", "program", "machine", "emulated"),
    [
        (arm_cores("0xd0b"), "python3", ARM, False),
        ("model name\t: QEMU Virtual CPU version 2.5+\n", "python3", ARM, False),  # under KVM
        (arm_cores("0x000", implementer="0x00"), "python3", ARM, False),  # a hidden, real core
        ("model name\t: QEMU TCG CPU version 2.5+\n", "python3", ARM, True),
        (arm_cores("0x051", implementer="0x00"), "python3", ARM, True),
        (arm_cores("0xd0b"), "translator", X86, True),
        (arm_cores("0xd0b"), "qemu-aarch64", ARM, True),
    ],
)
def test_emulation(tmp_path, cpuinfo, program, machine, emulated):
    (tmp_path / "cpuinfo").write_text(cpuinfo)
    for own, name, number in [("self", "python3", ARM), ("thread-self", program, machine)]:
        (tmp_path / name).write_bytes(b"\x7fELF".ljust(18, b"\0") + number.to_bytes(2, "little"))
        (tmp_path / own).mkdir()
        (tmp_path / own / "exe").symlink_to(tmp_path / name)
    assert is_emulated(tmp_path) is emulated
