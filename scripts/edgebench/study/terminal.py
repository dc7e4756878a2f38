"""What the terminal shows: the jobs' own progress, and why a run stops."""

import logging
import sys
from typing import Any, NoReturn

from snakemake.logging import ColorizingTextHandler, logger
from snakemake_interface_logger_plugins.common import LogEvent

JOB_EVENTS = {
    LogEvent.JOB_INFO,
    LogEvent.JOB_STARTED,
    LogEvent.JOB_FINISHED,
}
CHATTER = (
    "Select jobs to execute",
    "Provided resources",
    "Elapsed time",
    "Removing temporary output",
)


def quieten(workflow: Any) -> None:
    """Unlike --quiet, this leaves errors, dry runs, -p and Snakemake's log file as they are."""
    is_brief = not (workflow.output_settings.dryrun or workflow.output_settings.verbose)
    logger.addFilter(_is_shareable)
    for handler in logger.handlers:
        if is_brief and isinstance(handler, ColorizingTextHandler):
            handler.addFilter(_is_news)


def stop(message: str, status: int) -> NoReturn:
    """Snakemake shows any other exception with a traceback."""
    print(f"edgebench: {message}", file=sys.stderr)
    raise SystemExit(status)


def _is_shareable(record: logging.LogRecord) -> bool:
    """Snakemake's log would begin with the user's name and command line, and end with a path."""
    is_start = getattr(record, "event", None) == LogEvent.WORKFLOW_STARTED
    return not is_start and not str(record.msg).startswith("Complete log(s)")


def _is_news(record: logging.LogRecord) -> bool:
    is_job_event = getattr(record, "event", None) in JOB_EVENTS
    return not is_job_event and not str(record.msg).startswith(CHATTER)
