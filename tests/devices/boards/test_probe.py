import pytest

from edgebench.agent import clock_settings, journal, programs
from edgebench.agent.probe import BOARD_FACTS, probe
from edgebench.devices.boards.jetson import settings
from edgebench.errors import Failed, Transient


def board_facts(*arguments):
    facts = probe(*arguments)
    return {key: facts[key] for key in BOARD_FACTS if facts[key] is not None}


def set_cores(board, cores, offline=()):
    """Each core is its implementer, part, features, and name in the device tree."""
    blocks = []
    for number, (implementer, part, features, tree_name) in enumerate(cores):
        board.write(f"sys/devices/system/cpu/cpu{number}/of_node/compatible", f"{tree_name}\0")
        if number not in offline:
            blocks.append(
                f"processor\t: {number}\nmodel name\t: ARMv8 Processor rev 1 (v8l)\n"
                f"Features\t: {features}\nCPU implementer\t: {implementer}\nCPU part\t: {part}\n"
            )
    board.write("proc/cpuinfo", "\n".join([*blocks, "Hardware\t: BCM2835\n"]))


A55 = ("0x41", "0xd05", "fp asimd asimddp", "arm,cortex-a55")
A76 = ("0x41", "0xd0b", "fp asimd asimddp i8mm", "arm,cortex-a76")
A57 = ("0x41", "0xd07", "fp asimd", "arm,cortex-a57-64bit\0arm,armv8")
DENVER = ("0x4e", "0x003", "fp asimd", "nvidia,tegra186-denver")
ORIN = ("0x41", "0xd42", "fp asimd", "arm,cortex-a78")


@pytest.mark.parametrize(
    ("cores", "name"),
    [
        ([A76, A55, A55], "Cortex-A55 + Cortex-A76"),
        ([A55, A76, A76], "Cortex-A55 + Cortex-A76"),
        ([A57, DENVER, DENVER], "Cortex-A57 + implementer 0x4e part 0x003"),
        ([ORIN] * 3, "Cortex-A78AE"),
        ([("0x51", "0x801", "fp", "arm,armv8")] * 3, "implementer 0x51 part 0x801"),
    ],
)
def test_every_kind_of_core_is_named_online_or_not(board, cores, name):
    for offline in [(), (1, 2)]:
        set_cores(board, cores, offline)
        assert probe()["cpu"] == name


def test_the_instruction_sets_are_those_of_all_cores(board):
    set_cores(board, [A76, A55])
    assert probe()["isa"] == ["asimd", "asimddp"]
    board.write("proc/cpuinfo", "processor : 0\nmodel name : Xeon: 2\nflags : fpu avx2 avx\n")
    assert probe()["isa"] == ["avx", "avx2"]


def test_a_jetson(board):
    board.as_jetson()
    assert board_facts("jetson") == {
        "model": "NVIDIA Jetson Nano Developer Kit",
        "accelerator": "Maxwell GPU, L4T 32.4.3",
        "power_mode": "MAXN",
    }
    assert board_facts("linux") == {"model": "NVIDIA Jetson Nano Developer Kit"}
    assert board.sudo_calls() == []


def test_a_ti_board_tells_its_clocks_to_root_alone(board):
    board.as_ti()
    named = {"model": "Texas Instruments AM62Ax SK", "accelerator": "C7x (AM62Ax)"}
    assert board_facts("ti") == named
    board.log_in(uid=0)
    assert board_facts("ti") == {**named, "accelerator_mhz": 850, "ddr_mts": 3733}
    board.write("soc", "J721E")
    assert board_facts("ti") == named
    assert board.sudo_calls() == []


@pytest.mark.parametrize("kind", ["linux", "jetson", "ti"])
def test_a_board_without_its_tools_still_probes(board, kind):
    board.log_in(uid=0)
    assert probe(kind)["board"] == kind
    assert board_facts(kind) == {}


def test_output_that_is_not_understood_leaves_the_fact_unknown_and_is_a_problem(board):
    board.as_jetson().fault("nvpmodel", "echo 'Mode is 0'; exit")
    assert set(board_facts("jetson")) == {"model", "accelerator"}
    (problem,) = clock_settings.problems({"board": "jetson"})
    assert "unknown format: Mode is 0" in problem


def test_a_program_that_hangs_fails_the_probe_and_changes_no_fact(board, monkeypatch):
    monkeypatch.setattr(programs, "QUERY_LIMIT_S", 0.05)
    board.as_jetson().fault("nvpmodel", "exec sleep 600")
    with pytest.raises(Failed, match="nvpmodel -q` did not end") as caught:
        probe("jetson")
    assert isinstance(caught.value, Transient)


def test_settings_that_a_measurement_holds_do_not_show(board, folder):
    board.as_jetson()
    resting = probe("jetson", folder)
    with clock_settings.applied({"board": "jetson", "power_mode": "5W"}, folder, []):
        assert probe("jetson")["power_mode"] == "5W"
        assert probe("jetson", folder) == resting


def test_nor_do_the_cores_that_a_power_mode_took(board, folder, monkeypatch):
    board.as_jetson()
    monkeypatch.setattr(settings, "usable_cores", lambda: 4096)
    mode = settings.PowerMode({"board": "jetson", "power_mode": 1}, folder)
    journal.Journal(folder).note(mode, mode.state())
    assert probe("jetson", folder)["cores"] == 4096
