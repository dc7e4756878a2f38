"""The state of a device while it is timed: load, memory, clocks, heat and power."""

import time
from typing import Any, Dict, Optional

from edgebench.agent.sensors.equipment import Sensing
from edgebench.agent.sensors.sampler import Sampler

SURVEY_READINGS = 2
SURVEY_LIMIT_S = 12.0  # longer than a program may be silent


def survey(sensing: Optional[Sensing]) -> Dict[str, Any]:
    """Try the sensors as a timing would. What is among the "problems" costs columns, not rows."""
    with Sampler(sensing) as sampler, sampler.hurrying():
        while sampler.now() < SURVEY_LIMIT_S and any(
            len(sampler.series(name)) < SURVEY_READINGS for name in sampler.awaited()
        ):
            time.sleep(0.02)
    for name in sampler.awaited():
        if len(sampler.series(name)) < SURVEY_READINGS:
            sampler.note_silence(name)
    found, nvmap = sampler.found(), sampler.equipment.nvmap
    if nvmap and nvmap.source:
        found.append(f"accelerator memory ({nvmap.source})")
    problems = sampler.private_problems  # this goes to the terminal alone
    return {"found": found, "power_source": sampler.power_source(), "problems": problems}
