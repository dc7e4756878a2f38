"""Linking for another machine than the one that compiles."""

import platform
import re
import shutil
import subprocess

import pytest

from edgebench.api.backend import BuildRequest
from edgebench.backends.tvm.build import build
from edgebench.backends.tvm.linker import find_linker, missing_linker
from edgebench.errors import Failed, Unsupported
from support.tvm_nets import Net

NATIVE = platform.machine()
FOREIGN = {"x86_64": "aarch64", "aarch64": "x86_64"}[NATIVE]
FOREIGN_VARIABLE = f"EDGEBENCH_LINKER_{FOREIGN.upper()}"


def facts(arch):
    return {"arch": arch, "cpu": "", "isa": []}


@pytest.fixture(autouse=True)
def no_chosen_linker(monkeypatch):
    for name in ("CXX", "CC", "EDGEBENCH_LINKER_X86_64", "EDGEBENCH_LINKER_AARCH64"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def graph(tmp_path):
    """Calls functions of which glibc has several versions."""
    net = Net()
    x = net.op("Exp", net.input(3))
    power, rest = net.op("Pow", x, net.input(3)), net.op("Mod", x, net.input(3), fmod=1)
    copied = net.conv(net.conv(net.input(1, 1, 4, 99), 8, 1, 1, 1), 1, 8, 3, 3, pads=[1] * 4)
    return net.save(tmp_path, power, rest, copied)


@pytest.mark.parametrize(
    ("arch", "program"),
    [
        (NATIVE, "g++"),
        (NATIVE, "ld"),
        (FOREIGN, f"{FOREIGN}-linux-gnu-ld"),
        (FOREIGN, f"{FOREIGN}-linux-gnu-g++"),
        (FOREIGN, "ld.lld"),
        (FOREIGN, "clang"),
    ],
)
def test_the_library_needs_no_more_than_glibc_2_27(graph, monkeypatch, arch, program):
    if not shutil.which(program):
        pytest.skip(f"{program} is missing")
    monkeypatch.setenv(f"EDGEBENCH_LINKER_{arch.upper()}", program)
    build(BuildRequest(graph, graph.parent, facts(arch)))
    elf = subprocess.check_output(["readelf", "-aW", graph.parent / "model.so"], text=True)
    assert {"x86_64": "X86-64", "aarch64": "AArch64"}[arch] in elf
    assert "UND expf@GLIBC_2.27" in elf
    assert "GNU_EH_FRAME" in elf
    assert {"x86_64": "UND memcpy@GLIBC_2.14", "aarch64": "UND memcpy"}[arch] in elf
    assert set(re.findall(r"Shared library: \[(.*)\]", elf)) <= {"libm.so.6", "libc.so.6"}
    assert set(re.findall(r"UND \w+@(\S+)", elf)) <= {"GLIBC_2.27", "GLIBC_2.14"}


@pytest.mark.parametrize(
    ("arch", "variable", "advice"),
    [
        (NATIVE, "PATH", "`apt install g++`"),
        (NATIVE, "CXX", "$CXX names"),
        (NATIVE, "CC", "$CC names"),
        (FOREIGN, "PATH", f"`apt install binutils-{FOREIGN.replace('_', '-')}-linux-gnu`"),
        (FOREIGN, FOREIGN_VARIABLE, f"${FOREIGN_VARIABLE} names"),
    ],
)
def test_a_missing_linker_is_named_before_compiling(tmp_path, monkeypatch, arch, variable, advice):
    monkeypatch.setenv(variable, str(tmp_path / "nowhere"))
    with pytest.raises(Failed) as failure:
        build(BuildRequest(tmp_path / "unread.onnx", tmp_path, facts(arch)))
    assert advice in str(failure.value)
    assert missing_linker(facts(arch)) == str(failure.value)


def test_the_hosts_compiler_is_not_taken_for_another_architecture(tmp_path, monkeypatch):
    for name in ("g++", "mine", "ld.lld"):
        (tmp_path / name).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CXX", "mine")
    assert find_linker(NATIVE).program == str(tmp_path / "mine")
    assert find_linker(FOREIGN).program == str(tmp_path / "ld.lld")
    assert missing_linker(facts(FOREIGN)) is None


def test_a_linker_for_the_wrong_architecture_is_named(graph, monkeypatch):
    monkeypatch.setenv(FOREIGN_VARIABLE, "g++")
    with pytest.raises(Failed, match=rf"g\+\+ could not link for {FOREIGN} .*{FOREIGN_VARIABLE}"):
        build(BuildRequest(graph, graph.parent, facts(FOREIGN)))


def test_32_bit_arm_is_unsupported_whatever_is_installed(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert missing_linker(facts("armv7l")) is None
    with pytest.raises(Unsupported, match=r"64-bit .* not for armv7l"):
        build(BuildRequest(tmp_path / "unread.onnx", tmp_path, facts("armv7l")))


@pytest.mark.parametrize("damage", [': > "$out"', 'truncate -s -100 "$out"', 'rm "$out"'])
def test_a_linker_that_leaves_no_whole_library_fails_the_build(graph, monkeypatch, damage):
    linker = graph.with_name("linker")
    linker.write_text(
        '#!/bin/sh\ng++ "$@"\nwhile [ "$1" != -o ]; do shift; done\nout=$2\n'
        f"case $out in *model.so) {damage};; esac\n"
    )
    linker.chmod(0o755)
    monkeypatch.setenv("CXX", str(linker))
    with pytest.raises(Failed, match="wrote no whole library"):
        build(BuildRequest(graph, graph.parent, facts(NATIVE)))
