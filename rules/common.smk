import re

# Every stage's rule runs its job through the wrapper. Inputs named `upstream`, `optional` and `twin`
# are records of earlier jobs; its other inputs and outputs are fields of the stage's request.
from edgebench.engine.shell import GATE, STAGE

# Wrong preprocessing should show before any time goes into compiling.
TOWARDS_PREVIEW = 1


def one_of(names):
    return "|".join(map(re.escape, names)) or "(?!)"


wildcard_constraints:
    dataset=one_of(study.datasets),
    model=one_of(study.models),
    backend=one_of(study.backends),
    precision=one_of(study.precisions),
    device=one_of(study.devices),
    sweep=one_of(study.sweeps),
    graph=one_of(routes.graphs),
    format=r"[\w.]+",
    size=r"\d+",
