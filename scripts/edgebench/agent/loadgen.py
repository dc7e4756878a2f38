"""MLPerf LoadGen drives the artifact, in place of our own loop. Its sample is one batch."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any, List

import mlperf_loadgen as lg

from edgebench.agent import loop
from edgebench.agent.channel import Message
from edgebench.api.tensors import Tensors

SCENARIOS = {"single_stream": lg.TestScenario.SingleStream, "offline": lg.TestScenario.Offline}
FEWEST_QUERIES = 64  # for an estimate of the 90th percentile
HEADROOM = 1.5  # an offline run is valid only if it lasts, and its length is planned beforehand
OVERRUN = 3
LOG_MARK = ":::MLLOG"


def measure(run: loop.Run, batches: List[Tensors], scenario: str, seconds: float) -> Message:
    def answer(samples: List[Any]) -> None:
        for sample in samples:
            run(batches[sample.index])
            lg.QuerySamplesComplete([lg.QuerySampleResponse(sample.id, 0, 0)])

    def nothing(*arguments: Any) -> None:
        """The samples are in memory already, and nothing is queued."""

    fastest_ms = min(loop.time_runs(run, iter(batches), loop.WARM_UP_LIMIT_S, len(batches)))
    system = lg.ConstructSUT(answer, nothing)
    library = lg.ConstructQSL(len(batches), len(batches), nothing, nothing)
    with tempfile.TemporaryDirectory() as folder:
        logging = lg.LogSettings()
        logging.log_output.outdir = folder
        logging.log_output.copy_summary_to_stdout = False
        logging.enable_trace = False
        no_audit = os.devnull + "/none"  # or a user's audit.config would override the settings
        settings = _settings(scenario, seconds, fastest_ms)
        lg.StartTestWithLogSettings(system, library, settings, logging, no_audit)
        lg.DestroyQSL(library)
        lg.DestroySUT(system)
        return dict(_read_logs(Path(folder)), scenario=scenario)


def _settings(scenario: str, seconds: float, latency_ms: float) -> Any:
    settings = lg.TestSettings()
    settings.scenario, settings.mode = SCENARIOS[scenario], lg.TestMode.PerformanceOnly
    settings.min_duration_ms = int(1000 * seconds)
    if scenario == "offline":
        settings.min_query_count = 1
        settings.offline_expected_qps = HEADROOM * 1000 / latency_ms
    else:
        settings.min_query_count = FEWEST_QUERIES
        settings.max_duration_ms = int(1000 * max(1, OVERRUN * seconds))
        settings.single_stream_expected_latency_ns = 1e6 * latency_ms
    return settings


def _read_logs(folder: Path) -> Message:
    lines = (folder / "mlperf_log_detail.txt").read_text(encoding="utf-8").splitlines()
    entries = (json.loads(line[len(LOG_MARK) :]) for line in lines if line.startswith(LOG_MARK))
    logged = {entry["key"]: entry["value"] for entry in entries}
    is_stream = logged["effective_scenario"] == "SingleStream"
    return {
        "p90_ms": logged["result_90.00_percentile_latency_ns"] / 1e6 if is_stream else None,
        "batches_per_s": None if is_stream else logged["result_samples_per_second"],
        "valid": logged["result_validity"] == "VALID",
        "version": logged["loadgen_version"],
        "summary": (folder / "mlperf_log_summary.txt").read_text(encoding="utf-8"),
    }
