"""The `quality` stage: a variant's predictions, scored beside the reference's. Nothing is timed."""

from edgebench.api.interface import read_interface
from edgebench.api.precision import FP32, INT8, PRECISIONS
from edgebench.api.row import QualityFile
from edgebench.api.run import Run, read_run
from edgebench.api.source import read_source
from edgebench.api.task import Metric, Results
from edgebench.files import write_json
from edgebench.graph.comparison import matches
from edgebench.stages.requests import QualityRequest
from edgebench.tasks.quality import Criteria, Match, judge
from edgebench.tasks.storage import TestSet, read_predictions, read_samples


def run(request: QualityRequest) -> None:
    test_set, folders = TestSet(request.ground_truth), (request.predictions, request.reference)
    scorer = test_set.scorer(request.scorer, request.settings)
    variant, reference = (Results(test_set.examples(each), None) for each in folders)
    if test_set.has_labels and request.statistics:
        own = scorer.gather(test_set.statistics(scorer, request.predictions))
        variant = variant._replace(statistics=own)
        reference = reference._replace(statistics=scorer.gather(read_samples(request.statistics)))
    agrees = list(map(scorer.agrees, *map(read_predictions, folders)))
    agreement = None if None in agrees else sum(map(bool, agrees)) / len(agrees)
    metric = Metric(**request.task["metrics"][0])
    criteria = Criteria(metric, request.max_drop, request.expected_quality)
    ran = read_run(request.predictions)
    match = _match(request, ran)
    quality = judge(scorer, variant, reference, len(agrees), agreement, criteria, match)
    whole: QualityFile = {
        "samples": len(agrees),
        "sqnr_db": ran["sqnr_db"],
        "faults": ran["faults"],
        **quality,
        "task": request.task,
    }
    write_json(request.quality, whole)


def _match(request: QualityRequest, ran: Run) -> Match | None:
    kind, source = PRECISIONS[request.precision_kind], read_source(request.source)
    # Agreement on random inputs or weights says nothing of how a lower precision treats real ones.
    is_real = request.statistics is not None and not source["random_weights"]
    if not ((is_real or not kind.rounds) and matches(ran["sqnr_db"])) or ran["faults"]:
        return None
    given = INT8 if read_interface(request.interface)["quantized"] else FP32
    return Match(ran["compared_samples"], kind != given)
