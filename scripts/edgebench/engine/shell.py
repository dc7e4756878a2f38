"""The rules' shell commands.

Paths reach them as variables, since Snakemake does not fill in the globals of a `module`.
"""

import os
import sys

from edgebench.engine.environments import IMPORT_PATH_VARIABLE, python_path
from edgebench.engine.terminal import PARENT_VARIABLE

# A user's own rules keep their PYTHONPATH.
RUN_MODULE = (
    f'PYTHONPATH="$EDGEBENCH_SCRIPTS" {IMPORT_PATH_VARIABLE}="$EDGEBENCH_SCRIPTS" '
    'exec "$EDGEBENCH_INTERPRETER" -P -m'
)
# The wrapper is Snakemake's direct child, and so can tell when Snakemake dies.
STAGE = RUN_MODULE + " edgebench.engine {output.record:q}"
GATE = RUN_MODULE + " edgebench.stages.gate {input.outcome:q}"


def export_variables() -> None:
    os.environ["EDGEBENCH_SCRIPTS"] = python_path()
    os.environ["EDGEBENCH_INTERPRETER"] = sys.executable
    os.environ[PARENT_VARIABLE] = str(os.getpid())
