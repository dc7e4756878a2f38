"""The `statistics` stage: those of the reference, once for all of a model's variants."""

from edgebench.stages.requests import StatisticsRequest
from edgebench.tasks.storage import TestSet, write_samples


def run(request: StatisticsRequest) -> None:
    test_set = TestSet(request.ground_truth)
    scorer = test_set.scorer(request.scorer, request.settings)
    write_samples(request.statistics, test_set.statistics(scorer, request.reference))
