"""What TI's two runtimes share: options, files, the C7x and its counters.

It is stricter than TIDL in one way: an option that TI's documents do not list is an error.
"""

import atexit
import json
import os
import re
import struct
import sys
import time
from itertools import groupby
from pathlib import Path

STATE = json.loads(Path(sys.prefix, "state.json").read_text())
PLAIN = "tidl_tools_path artifacts_folder platform tensor_bits debug_level max_num_subgraphs"
MORE = "accuracy_level deny_list deny_list:layer_type deny_list:layer_name allow_list:layer_name"
ADVANCED = """calibration_frames calibration_iterations quantization_scale_type prequantized_model
add_data_convert_ops mixed_precision_factor output_feature_16bit_names_list params_16bit_names_list
c7x_firmware_version inference_mode num_cores high_resolution_optimization activation_clipping
weight_clipping bias_calibration channel_wise_quantization"""
OPTIONS = {
    *f"{PLAIN} {MORE} core_number core_start_idx model_type".split(),
    *(f"advanced_options:{name}" for name in ADVANCED.split()),
    *("object_detection:meta_layers_names_list", "object_detection:meta_arch_type"),
}
HEADER = struct.Struct("<4I")


def say(text):
    """As C does: past Python's `sys.stdout`."""
    os.write(1, f"{text}\n".encode())


def die(text):
    say(f"\x1b[31m[TIDL Import] ERROR: {text}\x1b[0m")
    os._exit(255)


def check(options):
    for name, value in options.items():
        if name not in OPTIONS or not isinstance(value, str):
            die(f"unknown option {name}={value!r}")
    if options.get("core_number", "1") != "1":
        die("this SoC has one C7x")


def listed(options, name):
    return [each.strip() for each in options.get(name, "").split(",") if each.strip()]


class Compiler:
    def __init__(self, options, importer):
        check(options)
        self.options, self.frames = options, 0
        self.folder, tools = Path(options["artifacts_folder"]), Path(options["tidl_tools_path"])
        if str(tools) not in os.environ.get("LD_LIBRARY_PATH", "").split(":"):
            die("libvx_tidl_rt.so: cannot open shared object file")
        if re.search(r"[\s;$']", f"{self.folder}{tools}"):
            die("sh: 1: Syntax error")
        if any(self.folder.iterdir()):
            die("artifacts_folder is not empty")
        self.bits = int(options.get("tensor_bits", 8))
        self._version = int((tools / importer).read_text())
        self._device = int((tools / "device_config.cfg").read_text().split("=")[1])
        if self._device == 0 and options.get("advanced_options:quantization_scale_type") in (
            "3",
            "4",
        ):
            die("the TDA4VM has no asymmetric quantization")
        if STATE["fault"] == "crash at exit":
            atexit.register(os.kill, os.getpid(), 11)
        (self.folder / "tempDir").mkdir()
        say(" 0.3s:  VX_ZONE_ERROR:Enabled")

    def partition(self, supported):
        """Runs of neighbouring nodes, given whether each is supported."""
        runs = groupby(range(len(supported)), supported.__getitem__)
        groups = [list(nodes) for is_supported, nodes in runs if is_supported]
        numbers = [len(groups), *(n for group in groups for n in (len(group), *group))]
        (self.folder / "allowedNode.txt").write_text("".join(f"{n}\n" for n in numbers))
        return groups

    def is_last_frame(self):
        self.frames += 1
        if STATE["fault"] == "crash":
            say("ERROR: TIDL_E_QUANT_STATS_NOT_AVAILABLE\nfreeing memory")
            os.kill(os.getpid(), 11)
        wanted = int(self.options.get("advanced_options:calibration_frames", 20))
        if self.frames > wanted:
            die("a frame came after the calibration")
        return self.frames == wanted and STATE["fault"] != "writes nothing"

    def write(self, name, layers, content):
        header = HEADER.pack(self._version, self._device | 0x100, layers, self.bits // 8)
        (self.folder / f"{name}_tidl_net.bin").write_bytes(header + content)
        (self.folder / f"{name}_tidl_io_1.bin").write_bytes(bytes(64))
        log = f"Num of Layer Detected : {layers:3} \nTotal Giga Macs : 0.0000\n"
        (self.folder / f"tempDir/{name}_tidl_net.bin_netLog.txt").write_text(log)
        say(f"**          0 WARNINGS          {int(STATE['fault'] == 'errors')} ERRORS          **")


class C7x:
    def __init__(self, options):
        check(options)
        self._folder, self._is_verbose = (
            Path(options["artifacts_folder"]),
            options.get("debug_level", "0") != "0",
        )
        self._names, self._traffic, self._runs, self.data = [], 0, 0, {}
        self.groups = []
        file = self._folder / "allowedNode.txt"
        if not file.exists():
            say(f"******** WARNING ******* : Could not open {file} for reading... ")
            return
        numbers = map(int, file.read_text().split())
        for _ in range(next(numbers)):
            self.groups.append([next(numbers) for _ in range(next(numbers))])

    def load(self, name):
        content = (self._folder / f"{name}_tidl_net.bin").read_bytes()
        version, device, *_ = HEADER.unpack_from(content)
        if (version, device & 0xFF) != (STATE["version"], 4):
            os.kill(os.getpid(), 11)
        if STATE["fault"] == "not verified":
            say("TIDL_RT_OVX: ERROR: Verify OpenVX graph failed")
        self._names.append(name)
        return content[HEADER.size :]

    def run(self, compute):
        start = time.monotonic_ns()
        result = compute()
        end, before = time.monotonic_ns(), self._traffic
        self._traffic += 0 if STATE["fault"] == "no DDR counters" else 1_000_000
        self._runs += 1
        fails = STATE["fault"] == "off" or (STATE["fault"] == "hiccup" and self._runs == 3)
        time.sleep(0.06 * fails)  # it waits for the C7x in vain
        self.data |= {"ts:run_start": start, "ts:run_end": end}
        for way, factor in {"read": 3, "write": 1}.items():
            self.data |= {f"ddr:{way}_start": before * factor}
            self.data |= {f"ddr:{way}_end": self._traffic * factor}
        step = (end - start) // (8 * len(self._names) or 1)
        for name in self._names if os.environ.get("TIDL_RT_PERFSTATS") == "1" else ():
            for part, length in {"copy_in": step, "proc": 5 * step, "copy_out": step}.items():
                stem = f"ts:subgraph_{name}_{part}"
                stamps = {f"{stem}_start": start, f"{stem}_end": (start := start + length)}
                # A graph that fails is stamped all the same, but its outputs are not copied.
                if fails and part == "copy_out":
                    stamps = {key: self.data.get(key, 0) for key in stamps}
                self.data |= stamps
            if self._is_verbose:
                say("Network Cycles 700 \n Layer,   Layer Cycles,kernelOnlyCycles,\n 1, 600, 500,")
        return result
