"""Scores, logs and summaries that lie among results. They hold no point, and the user is told what they are for."""

import re

from tco.curves.readers import mlperf_accuracy, mlperf_power
from tco.curves.readers.run import NotAResultError, Run
from tco.curves.readers.source import Source

FORMAT = "companion"

_END = 4096
_SMI = re.compile(r"[^\n]{0,4000}power\.draw|\d{4}/\d\d/\d\d \d\d:\d\d:\d\d\.\d{3},[^\n]{0,4000}\d W\b")
_AIPERF_AGGREGATE = re.compile(r"metric,mean,std,min,max,cv,|[^\n]{0,100000},request_throughput_cv\b")


def recognises(source: Source) -> bool:
    return _kind(source) is not None


def read(source: Source) -> list[Run]:
    raise NotAResultError(source.path, f"is {_kind(source)}", "Give the results of a benchmark")


def _kind(source: Source) -> str | None:
    if mlperf_power.is_power_log(source) or source.text.startswith(":::MLLOG"):
        return "an MLPerf log, which is read with the summary beside it"
    if _SMI.match(source.text):
        return "a power log, which is read when power.file names it"
    if _AIPERF_AGGREGATE.match(source.text) or source.has_keys("aggregation_type", "num_profile_runs"):
        return "AIPerf's summary of several runs, whose own exports are read instead"
    return "a quality result, which is read when quality.file names it" if is_quality_result(source) else None


def is_quality_result(source: Source) -> bool:
    end = source.text[-_END:]
    return source.has_keys("results", "versions") or ("hash=" in end and bool(mlperf_accuracy.scores_in(end)))
