"""Moves made-up rows onto devices with sensors, an emulated one, and one that is down."""

import numpy as np

from report.made_up_rows import DEVICE, failed, finding, measured, study

ARM = DEVICE | {"arch": "aarch64", "isa": ["asimd", "asimddp"], "python": "3.10.12"}
PI = ARM | {
    "cpu": "Cortex-A76",
    "cores": 4,
    "model": "Raspberry Pi 5 Model B Rev 1.0",
    "host": "pi",
    "runtimes": {"onnxruntime": "1.2.3", "ai_edge_litert": None, "tvm": None},
}
ORIN = PI | {
    "cpu": "Cortex-A78AE",
    "cores": 8,
    "board": "jetson",
    "model": "NVIDIA Jetson Orin NX Developer Kit",
    "host": "orin",
    "accelerator": "Orin GPU",
    "power_mode": "MAXN",
    "ddr_mts": 6400,
}
EMULATED = {"code": "emulated", "evidence": "It ran in an emulator.", "advice": "Use a board."}
CAUSE = "ssh: connect to host attic port 22: No route to host"


def on_host(rows):
    for row, noise in _measured(rows, DEVICE):
        seconds = np.linspace(0.1, 1 + row["latency_ms"] ** 0.5 / 2, noise.shape[1])
        row["detail"]["timeline"] = {
            "seconds": seconds.tolist(),
            "latency_ms": (row["latency_ms"] * noise[0]).tolist(),
            "cpu_percent": (row["cpu_percent"] * noise[1]).tolist(),
            "memory_mb": [row["peak_memory_mb"]] * len(seconds),
        }
    return rows


def on_pi(rows):
    """Every fourth variant overheats half way."""
    for place, (row, noise) in enumerate(_measured(on_host(rows), PI)):
        timeline, progress = row["detail"]["timeline"], np.linspace(0, 1, noise.shape[1])
        is_hot = place % 4 == 1
        clock = np.where(is_hot & (progress > 0.5), 1500, 2400)
        timeline["cpu_mhz"] = clock.tolist()
        timeline["latency_ms"] = (timeline["latency_ms"] * (2400 / clock)).tolist()
        heat = (72 if is_hot else 55) + 13 * np.minimum(1, 2 * progress)
        timeline["temperature_c"] = (heat + 20 * (noise[2] - 1)).tolist()
        row["detail"]["timing"]["cpus"] = [0, 2, 3]
        row["detail"]["runtime"] = {row["backend"]: "1.2.3" if place < 3 else "2.0"}
        if is_hot:
            row["detail"]["findings"].append(finding("throttled", row))
    return rows


def on_orin(rows, watts=15):
    """Its power sensor drops out for a while, but for one reading."""
    for place, (row, noise) in enumerate(_measured(on_host(rows), ORIN)):
        power, has_gpu = watts * (0.5 + place % 5 / 10), place % 3 > 0
        row |= {"power_w": power, "energy_mj": power * row["latency_ms"]}
        row |= {"gpu_percent": 88.0 * has_gpu, "accelerator_memory_mb": 1210.0 if has_gpu else None}
        readings = (power * noise[3]).tolist()
        readings[10:20] = [None] * 5 + [power] + [None] * 4
        row["detail"]["timeline"] |= {
            "power_w": readings,
            "gpu_percent": (row["gpu_percent"] * noise[4]).tolist(),
            "cpu_mhz": [1420] * len(readings),
            "temperature_c": (48 + power / 2 + 20 * (noise[2] - 1)).tolist(),
        }
        row["detail"]["power_source"] = "tegrastats, VDD_IN: the whole module"
        row["detail"]["settings"] = {"governor": "performance", "power_mode": f"{watts}W"}
    return rows


def on_accelerators():
    """A Jetson's CPU, its GPU with and without layer information, and its DLA."""

    def placed(backend, precision, speedup, accelerator, share, fallback=(), told=(), **changes):
        where = {"accelerator": accelerator, "fallback": dict(fallback), "told": dict(told)}
        where["offload_share"] = share
        parts = {"copy_in_ms": 0.12, "compute_ms": 28 / speedup, "copy_out_ms": 0.01}
        changes |= {"placement": where, "offload_share": share, "speedup": speedup}
        return measured(backend, precision, parts=parts | {"enqueue_ms": 0.4}, **changes)

    left, options = {"softmax": "", "pool": "its window"}, {"dla_core": 0, "gpu_fallback": True}
    rows = on_orin(
        [
            measured(),
            placed("tensorrt", "fp32", 10, "GPU", 1.0, tf32=True),
            placed("tensorrt", "int8", 30, "GPU", None),
            placed("dla", "int8", 12, "DLA", 0.96, left, {"Subgraphs": 3}, options=options),
        ]
    )
    gpu = {"name": "Orin", "sm": 87, "multiprocessors": 16, "cuda": "12.2"}
    gpu |= {"integrated": True, "memory_mb": 7900}
    for row in rows:
        row["detail"]["device_facts"] = ORIN | {"gpu": gpu}
    return rows


def emulated(rows):
    for row, _ in _measured(on_host(rows), PI | {"emulated": True, "model": None}):
        row["detail"]["findings"].append(EMULATED)
    return rows


def unreached(models=("resnet18",), device="attic"):
    rows = []
    for model in models:
        for backend, stage in (("onnxruntime", "run"), ("litert", "run"), ("tvm", "compile")):
            log = f"results/_logs/{stage}/{model}/{backend}/int8/{device}.log"
            reason = f"{stage} failed: {CAUSE} (the next run tries again; log: {log})."
            rows.append(failed(backend, "int8", model, device, reason=reason))
            rows[-1]["detail"]["device_facts"] = None
    return rows


def lab():
    """A host, a Pi, one Orin under two power modes, an emulated board and one that is down."""
    return [
        *on_host(study(backends=["onnxruntime"])),
        *on_pi(study(devices=["pi"])),
        *on_orin(study(devices=["orin-15w"], backends=["onnxruntime"])),
        *on_orin(study(devices=["orin-25w"], backends=["onnxruntime"]), watts=25),
        *emulated(study(devices=["qemu"], backends=["onnxruntime", "litert"])),
        *unreached(),
    ]


def _measured(rows, facts):
    """The ok rows, each with noise around 1 for its sensors."""
    random = np.random.default_rng(2)
    for row in rows:
        row["detail"]["device_facts"] = facts
    return [(row, random.normal(1, 0.015, (5, 40))) for row in rows if row["status"] == "ok"]
