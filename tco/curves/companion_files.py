"""What a power log or a quality result holds, for a user who wants to check it before a scenario names it."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from tco.curves.power import mlperf_window
from tco.curves.power_log import is_power_log, read_power_log
from tco.curves.quality import picking_keys, scores_in
from tco.curves.readers import companions, mlperf_power
from tco.curves.readers.registry import reader_for
from tco.curves.readers.source import Source, Start
from tco.curves.table import is_table
from tco.errors import InputError
from tco.files.limits import MEGABYTE

_LARGEST_RESULT_BYTES = 50 * MEGABYTE
"""Of an evaluation. A larger file is not loaded only to find that it is a trace."""

Description = dict[str, Any]
"""Ready for JSON."""


def describe_companion(path: Path) -> Description | None:
    """None for any other file, and for one that cannot be opened: the reader of results says why."""
    try:
        if reader_for(Start(path)) not in (None, companions):
            return None
        is_quality = (
            companions.is_quality_result(Source(path)) if path.stat().st_size < _LARGEST_RESULT_BYTES else False
        )
        is_power = mlperf_power.is_power_log(Start(path)) or (is_power_log(path) and not is_table(path))
    except (InputError, OSError, ValueError):
        return None
    return _scores(path) if is_quality else _power(path) if is_power else None


def _scores(path: Path) -> Description:
    scores = [
        {"task": each.task, "filter": each.filter, **asdict(each.score), "picked_by": picking_keys(each)}
        for each in scores_in(Source(path))
    ]
    return {"file": str(path), "scores": scores}


def _power(path: Path) -> Description:
    log = read_power_log(path)
    window = mlperf_window(log)
    mean_w = mlperf_power.loaded_and_idle_watts(Source(path), window)[0] if window else log.mean_w
    span_s = (window.end - window.begin).total_seconds() if window else log.last_s - log.first_s
    return {
        "file": str(path),
        "power_w": mean_w,
        "power_scope": log.scope,
        "duration_s": span_s,
        "is_of_window": window is not None,
    }
