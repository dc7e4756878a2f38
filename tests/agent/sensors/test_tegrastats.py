import csv
from statistics import mean

import pytest

from edgebench.agent.diagnostics import try_sensors
from edgebench.agent.sensors.power import total_among
from edgebench.devices.boards.jetson.sensors import parse

JETSON = {"board": "jetson", "power_command": None}
RAM = "RAM 2274/6834MB (lfb 27x4MB) SWAP 542/3417MB (cached 2MB) IRAM 0/252kB(lfb 252kB)"


def total_mw(line):
    total = total_among(line.rails_w)
    return total and 1000 * sum(line.rails_w[rail] for rail in total.rails)


def test_every_real_log_gives_the_expected_values(shared_data):
    folder = shared_data / "vendor-logs"
    with (folder / "EXPECTED.tsv").open() as file:
        expected = list(csv.DictReader(file, delimiter="\t"))
    logs = sorted(folder.glob("tegrastats-*"))
    assert len(logs) >= 4
    for log in logs:
        lines = [parse(line) for line in log.read_text().splitlines() if line.strip()]
        assert {
            "samples": len(lines),
            "first_ram_used_mb": lines[0].values["tegrastats_ram_mb"],
            "first_gpu_load_pct": lines[0].values["gpu_percent"],
            "first_gpu_temp_c": lines[0].values["gpu_temperature_c"],
            "first_total_power_mw": total_mw(lines[0]),
            "mean_total_power_mw": round(mean(map(total_mw, lines)), 1),
        } == pytest.approx(
            {row["field"]: float(row["value"]) for row in expected if row["file"] == log.name}
        ), log.name


@pytest.mark.parametrize(
    ("fields", "load", "degrees", "milliwatts"),
    [
        ("GR3D_FREQ 0% GPU@28C POM_5V_IN 920/900 POM_5V_GPU 5/5", 0, 28, 920),
        ("EMC_FREQ 24%@1600 GR3D_FREQ 99%@921 GPU@101.5C", 99, 101.5, None),
        ("GR3D_FREQ 39%@[305,0] GPU@-256C VDD_IN 5542mW/1mW VDD_SOC 1234mW/1mW", 39, None, 5542),
        (
            "GR3D_FREQ @[1000,1000,1000] gpu@47.6C/50C VDD_GPU 9mW/1mW/9mW VIN 70mW/40mW/90mW",
            *(None, 47.6, 70),
        ),
        (
            "VDD_GPU_SOC 1mW/0mW VDD_CPU_CV 2mW/0mW VIN_SYS_5V0 4mW/0mW VDDQ_VDD2_1V8AO 8mW/0mW",
            *(None, None, 7),
        ),
        ("GPU 1/0 CPU 2/0 SOC 4/0 CV 8/0 VDDRQ 16/0 SYS5V 32/0", None, None, 63),
        ("GPU 1/0 CPU 2/0 SOC 4/0", None, None, None),  # a part is not the total
        ("GR3D_FREQ off VDD_IN 5W/5W", None, None, None),
    ],
)
def test_the_forms_of_a_line(fields, load, degrees, milliwatts):
    line = parse(f"07-21-2025 16:33:42 {RAM} CPU [7%@1728,off] {fields}")
    found = (line.values.get("gpu_percent"), line.values.get("gpu_temperature_c"), total_mw(line))
    assert found == pytest.approx((load, degrees, milliwatts))
    assert not {"RAM", "SWAP", "IRAM"} & set(line.rails_w)


def test_its_rails_go_before_hwmon_and_after_the_users_command(device):
    device.tegrastats(f"{RAM} GR3D_FREQ 22% VDD_IN 5542mW/5542mW")
    device.chip(0, "ina226", power1_input=10**6)
    assert try_sensors(JETSON) == {
        "found": ["CPU load and memory", "GPU load and power from tegrastats"],
        "power_source": "tegrastats, VDD_IN: the module, without its carrier board",
        "problems": [],
    }
    with_command = try_sensors(JETSON | {"power_command": "echo 7"})
    assert with_command["found"][1:] == ["GPU load from tegrastats", "power from power_command"]
    assert try_sensors({"board": "ti"})["power_source"].startswith("hwmon")


def test_without_its_rails_hwmon_is_used(device):
    device.tegrastats(f"{RAM} GR3D_FREQ 22%")
    device.ina3221(0, {"VDD_IN": 5, "VDD_SOC": 1})
    found = try_sensors(JETSON)
    assert (found["power_source"][:13], found["problems"]) == ("hwmon, VDD_IN", [])


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        (None, "not on the device's PATH"),
        ("echo 'Memory: 12 GB'; sleep 60", "unknown form, 'Memory: 12 GB'"),
        ("echo denied >&2; exit 3", "exited with status 3 ('denied')"),
        (f"echo '{RAM} GR3D_FREQ 5% VDD_IN 9/9'; sleep 0.05", "tegrastats exited"),
        (f"while echo '{RAM} GR3D_FREQ 5%'; do sleep 0.02; done", "prints no rails"),
        (f"while echo '{RAM} GR3D_FREQ 5% A 1/1 B 2/2'; do sleep 0.02; done", "rails (A, B)"),
        (f"while echo '{RAM} GR3D_FREQ @[306]'; do sleep 0.02; done", "prints no percentage"),
    ],
)
def test_what_it_cannot_give_is_absent_with_a_reason(device, script, problem):
    if script:
        device.program("tegrastats", script)
    found = try_sensors(JETSON)
    assert found["power_source"] is None
    assert problem in found["problems"][0]
