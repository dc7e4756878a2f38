"""MetaSchedule's search for the functions that TVM defines, with the device as its runner."""

import math
import os
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from types import ModuleType
from typing import Any

import tvm
import tvm_ffi
from tvm import relax, s_tir, tirx
from tvm.s_tir import meta_schedule as ms

from edgebench.backends.tvm import generic
from edgebench.backends.tvm.kernels.tir import find
from edgebench.backends.tvm.tuning.bench import FINALISTS, Bench

FAILED_S = 1e10  # what MetaSchedule records for a trial without a time
# MetaSchedule's own population of 512 takes longer to breed than a round takes to measure.
EVOLUTION = {"population_size": 64, "init_min_unmeasured": 16, "genetic_num_iters": 2}
TRIALS_BEFORE_PREDICTING = 16
INDEX_TYPES = {"int32", "int64"}  # made-up values of these could point anywhere

# A TuneContext imports every accelerator's intrinsics, which takes half a minute. The rules for a
# plain CPU use none.
sys.modules.setdefault("tvm.s_tir.tensor_intrin", ModuleType("tensor_intrin"))


class Schedules:
    """What all of a model's searches share, and what they have found."""

    def __init__(self, folder: Path, bench: Bench) -> None:
        for file in folder.glob("database_*.json"):  # a run may have been killed within a line
            os.truncate(file, file.read_bytes().rfind(b"\n") + 1)
        self.bench = bench
        self.database = ms.database.JSONDatabase(work_dir=str(folder))
        self.cost_model = ms.cost_model.XGBModel(
            num_warmup_samples=TRIALS_BEFORE_PREDICTING, num_tuning_cores=1
        )
        self.adopted: list[tuple[tirx.PrimFunc, tirx.PrimFunc]] = []  # unscheduled, and tuned

    def searches(self, module: tvm.IRModule) -> list["ScheduleSearch"]:
        calls = Counter(each.name_hint for each in find(module["main"], tvm.ir.GlobalVar))
        return [ScheduleSearch(name, each, calls[name], self) for name, each in _searchable(module)]

    def apply(self, module: tvm.IRModule) -> None:
        unscheduled = dict(_searchable(module))
        generic.schedule(module)
        for (name, function), (original, tuned) in product(unscheduled.items(), self.adopted):
            if tvm_ffi.structural_equal(function, original):
                module[module.get_global_var(name)] = tuned


class ScheduleSearch:
    def __init__(self, name: str, function: tirx.PrimFunc, calls: int, shared: Schedules) -> None:
        self.name, self.calls, self._function = name, calls, function
        self.default = generic.scheduled(function)
        self._shared, self._database = shared, shared.database
        self._module = tvm.IRModule({"main": function.with_attr("global_symbol", "main")})
        self._workload = self._database.commit_workload(self._module)
        self._context: ms.TuneContext | None = None

    def tried(self) -> int:
        return len(self._records())

    def try_more(self, count: int, default_s: float) -> list[float]:
        context = self._context = self._context or self._start()
        context.pre_tuning(count, count, None, self._database, self._shared.cost_model)
        candidates = context.generate_measure_candidates() or []
        context.post_tuning()
        if not candidates:
            return []
        ratios = self._shared.bench.race(self.default, [e.sch.mod["main"] for e in candidates])
        seconds = [ratio * default_s if math.isfinite(ratio) else FAILED_S for ratio in ratios]
        for candidate, taken in zip(candidates, seconds, strict=True):
            record = ms.database.TuningRecord(
                candidate.sch.trace, self._workload, [taken], context.target, candidate.args_info
            )
            self._database.commit_tuning_record(record)
        self._learn(context, candidates, seconds)
        return ratios

    def finalists(self) -> list[tirx.PrimFunc]:
        found = []
        for record in self._database.get_top_k(self._workload, FINALISTS):
            plan = s_tir.Schedule(self._module)
            record.trace.apply_to_schedule(plan, remove_postproc=False)
            found.append(plan.mod["main"].without_attr("global_symbol"))
        return found

    def adopt(self, finalist: int) -> None:
        self._shared.adopted.append((self._function, self.finalists()[finalist]))

    def _start(self) -> ms.TuneContext:
        bench = self._shared.bench
        context = ms.TuneContext(
            self._module,
            target=tvm.target.Target(bench.cpu.llvm_target | {"num-cores": bench.threads}),
            space_generator=ms.space_generator.PostOrderApply(
                sch_rules="llvm", postprocs="llvm", mutator_probs="llvm"
            ),
            search_strategy=ms.search_strategy.EvolutionarySearch(**EVOLUTION),
            task_name=self.name,
            rand_state=1 + self.tried(),  # or a later run would draw the same schedules again
            num_threads=1,
        )
        if earlier := self._database.get_top_k(self._workload, self.tried()):
            candidates = [record.as_measure_candidate() for record in earlier]
            self._learn(context, candidates, [float(record.run_secs[0]) for record in earlier])
        return context

    def _learn(self, context: ms.TuneContext, candidates: list[Any], seconds: list[float]) -> None:
        results = [ms.runner.RunnerResult([taken], None) for taken in seconds]
        self._shared.cost_model.update(context, candidates, results)

    def _records(self) -> list[Any]:
        every = self._database.get_all_tuning_records()
        return [record for record in every if record.workload.same_as(self._workload)]


def _searchable(module: tvm.IRModule) -> Iterator[tuple[str, tirx.PrimFunc]]:
    for name, function in sorted(module.functions_items(), key=lambda each: each[0].name_hint):
        if not (isinstance(function, tirx.PrimFunc) and generic.can_schedule(function)):
            continue
        is_static = all(
            hasattr(each, "shape") and all(isinstance(n, tirx.IntImm) for n in each.shape)
            for each in function.params
        )
        if (
            is_static
            and INDEX_TYPES.isdisjoint(str(each.dtype) for each in function.params)
            and not relax.analysis.has_reshape_pattern(function)  # which becomes a view
        ):
            yield name.name_hint, function
