import pytest

from edgebench.agent.sensors.sampler import Sampler
from edgebench.analysis.findings import throttled
from edgebench.analysis.throttling import throttling
from support.waiting import wait_until

PI_5, PI_3_PLUS = "raspberrypi,5-model-b", "raspberrypi,3-model-b-plus"


@pytest.mark.parametrize(
    ("board", "degrees", "flags", "cause"),
    [
        (PI_5, 82.3, None, "heat (82 °C; its firmware throttles from 80 °C)"),
        (PI_5, 79, None, None),
        ("radxa,rock-5b", 82, None, None),
        (PI_3_PLUS, 61, None, "throttles from 60 °C"),
        (PI_3_PLUS, 61, (0, 0), None),  # its owner raised the soft limit
        (PI_5, 70, (0, 0x20000), "capped the clock"),
        (PI_5, 70, (0x80008, 0x80008), "capped the clock"),
        (PI_5, 70, (0xE0000, 0xE0000), None),  # it was hot on another day
        (PI_5, 70, (0, 0x50000), None),
    ],
)
def test_a_hot_pi_is_throttled_while_its_clock_reads_steady(device, board, degrees, flags, cause):
    def firmware_says(number):
        if flags:
            device.write("usr/bin", vcgencmd=f"#!/bin/sh\necho throttled={flags[number]:#x}")
            (device.root / "usr/bin/vcgencmd").chmod(0o755)

    device.write("proc/device-tree", compatible=f"{board}\0brcm,bcm2712\0")
    device.policy()
    device.zones({"cpu-thermal": degrees})
    firmware_says(0)
    with Sampler() as sampler:
        wait_until(lambda: sampler.series("temperature_c"))
        firmware_says(1)
    evidence = throttled({"detail": {"throttling": throttling(sampler.state(), None)}})
    assert cause in evidence if cause else evidence is None
