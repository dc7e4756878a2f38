"""The recommended variant against each toolchain's tutorial; TVM against ONNX Runtime; and `auto`.

EDGEBENCH_DATA=/data python benchmarks/fastest.py FOLDER
"""

import sys
from pathlib import Path
from statistics import geometric_mean

from common import PROJECT, Targets, run_study
from edgebench.api.row import Row

sys.path.insert(0, str(PROJECT / "scripts"))

from edgebench.analysis.recommendation import decide
from edgebench.analysis.rows import Group, group_rows, variant_name
from edgebench.engine.records import Record
from edgebench.files import read_json
from race import Entrant, Race

RESNETS = ("resnet18", "resnet50")
FOR_TVM = (*RESNETS, "mobilenet-v3-large", "yolox-nano")
MOST_LOSS = {"mobilenet-v3-small": 0.02, "yolox-nano": 0.04, "yolo-fastest": 0.04}
BUDGET = 0.01
# The toolchain, the recipe and the environment. The first is the baseline.
PEERS = [
    ("onnxruntime", "fp32", "onnx"),
    ("onnxruntime", "int8", "onnx"),
    ("onnxruntime", "int8 per channel", "onnx"),
    ("openvino", "default", "nncf"),
    ("openvino", "int8", "nncf"),
    ("litert", "int8", "keras"),
    ("iree", "fp32", "iree"),
    ("tvm", "fp32", "tvm"),
]


class Benchmark:
    def __init__(self, results: Path) -> None:
        self.targets, self._results = Targets(), results
        rows = read_json(results / "_work/summary.json")["rows"]
        self._groups: dict[str, Group] = {group.model: group for group in group_rows(rows)}
        self._has_vnni = "vnni" in (results / "devices/local.json").read_text()

    def against_peers(self, model: str) -> None:
        winner = decide(self._groups[model]).winner
        assert winner, f"no variant of {model} is recommended"
        best = variant_name(winner)
        variants = dict.fromkeys([best, "tvm/int8", "tvm/fp32"])
        peers = [Entrant.of_peer(self._results, model, *peer) for peer in PEERS]
        race = Race([*peers, *(Entrant.of_variant(self._results, model, v) for v in variants)])
        top1 = {each.name: each.top1() for each in peers if not race.is_slow(each.name)}
        top1 |= {name: self._row(model, name)["quality"] for name in variants}
        stock = peers[0].name
        for name in [*variants, *(each.name for each in peers)]:
            quality = f"{top1[name]:.1%}" if name in top1 else "not measured"
            speed = f"{race.latency_ms(name):8.2f} ms  {_times(race, name, stock):22}"
            print(f"        {model}  {name:36}{speed}top-1 {quality}")

        least = 3.2 if self._has_vnni else 1.6
        self._at_least(race, f"{model} {best} ({winner['verdict']})", best, stock, least)
        within = [e.name for e in peers if top1.get(e.name, 0) >= top1[stock] * (1 - BUDGET)]
        rival = min(within, key=lambda name: race.speedup(best, name).value)
        self._at_least(race, f"{model} {best}", best, rival, 1)
        if model == "resnet50":
            self._at_least(race, "tvm/int8", "tvm/int8", "tvm/fp32", 2 if self._has_vnni else 1.2)

    def tvm_in_fp32(self) -> None:
        """The workflow has timed each in turns with ONNX Runtime."""
        ratios = {model: 1 / self._row(model, "tvm/fp32")["speedup"] for model in FOR_TVM}
        for model, ratio in ratios.items():
            self.targets.check(f"{model}, TVM's time", f"{ratio:.2f}", "≤ 1.3", ratio <= 1.3)
        mean = geometric_mean(ratios.values())
        self.targets.check("their geometric mean", f"{mean:.2f}", "≤ 1.0", mean <= 1)

    def auto(self, model: str) -> None:
        """At the default budget, and for a detector also at the one that its target allows."""
        for row in (each for each in self._groups[model].measured if each["detail"]["choice"]):
            loss = -row["quality_delta"] / (row["quality"] - row["quality_delta"])
            share, most = row["precision_share"] or 0, MOST_LOSS[model]
            self.targets.check(
                f"{model} {variant_name(row)}",
                f"loses {loss:.1%}, {share:.0%} in INT8, {row['speedup']:.2f}×",
                f"≤ {most:.0%}, ≥ 70%",
                loss <= most and share >= 0.7,
            )

    def took(self, job: str, most_s: int) -> None:
        record = Record.read(self._results / f"_logs/{job}.json")
        met = record.ok and record.seconds < most_s
        self.targets.check(job, f"{record.seconds:.0f} s", f"< {most_s} s", met)

    def _row(self, model: str, variant: str) -> Row:
        return next(row for row in self._groups[model].measured if variant_name(row) == variant)

    def _at_least(self, race: Race, what: str, name: str, over: str, least: float) -> None:
        met = race.speedup(name, over).value >= least
        self.targets.check(f"{what} against {over}", _times(race, name, over), f"≥ {least}×", met)


def _times(race: Race, name: str, over: str) -> str:
    ratio = race.speedup(name, over)
    interval = "" if race.is_slow(name) else f" ({ratio.low:.2f}–{ratio.high:.2f})"
    return f"{ratio.value:#.3g}×{interval}"


def main(folder: Path) -> None:
    run_study(folder, PROJECT / "studies/fastest.yaml", "--config", "strict=true")
    benchmark = Benchmark(folder / "results")
    benchmark.tvm_in_fp32()
    for model in MOST_LOSS:
        benchmark.auto(model)
    benchmark.took("compile/resnet50/tvm/fp32/local", 120)
    benchmark.took("compile/resnet50/tvm/int8/local", 120)
    benchmark.took("choose/resnet50/auto", 600)
    for model in RESNETS:
        benchmark.against_peers(model)
    benchmark.targets.exit()


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
