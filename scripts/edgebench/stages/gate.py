"""The command of the target `gate`: python -m edgebench.stages.gate OUTCOME."""

import sys
from pathlib import Path

from edgebench import paths
from edgebench.files import read_json

if __name__ == "__main__":
    outcome = read_json(Path(sys.argv[1]))
    for loss in outcome["losses"]:
        print(loss, flush=True)
    if outcome["failure"]:
        sys.exit(f"edgebench: the gate fails: {outcome['failure']}; see {paths.COMPARE_MD}.")
    print(f"The gate passes{outcome['reservation']}; see {paths.COMPARE_MD}.")
