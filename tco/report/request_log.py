"""`--request-log`: a CSV row for each simulated request, written as it is made."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from tco.comparison.results import CandidateResult
from tco.curves.table_writing import as_cell
from tco.errors import InputError
from tco.sim.kernel.jit import Records
from tco.sim.kernel.records import NONE
from tco.sim.request_log import request_log
from tco.sim.result import SimResult
from tco.sim.workload import Workload
from tco.text import printable

COLUMNS = (
    *("candidate", "workload", "arrival_s", "input_tokens", "output_tokens", "cached_tokens"),
    *("replica", "outcome", "ttft_ms", "e2e_ms", "host_cached_tokens", "preemptions", "retries"),
)
_OUTCOMES = ("on_time", "late", "rejected", "timed_out", "lost", "sent_to_api")


def request_log_csv(candidates: Sequence[CandidateResult], workloads: tuple[Workload, ...]) -> Iterator[bytes]:
    """One candidate after another. A hosted API by itself has no rows, since nothing of it is simulated."""
    simulated = [
        (each.name, deployment, _as_run(workloads, each.usage))
        for each in candidates
        if each.usage and (deployment := each.usage.deployment) and any(pool.fit for pool in deployment.pools)
    ]
    if not simulated:
        raise InputError(
            "--request-log: no request was simulated, as a hosted API or a lone [job] is worked out as a whole. "
            "Add a candidate with a fleet and traffic that arrives over time, or leave out --request-log."
        )
    yield f"{','.join(COLUMNS)}\n".encode()
    workload_names = np.array([as_cell(printable(each.name)) for each in workloads], object)
    for name, deployment, as_run in simulated:
        for records in request_log(deployment, as_run):
            table = _table(records).assign(
                candidate=as_cell(printable(name)), workload=workload_names[records["workload"]]
            )
            yield table.to_csv(columns=list(COLUMNS), header=False, index=False, lineterminator="\n").encode()


def _as_run(workloads: tuple[Workload, ...], usage: SimResult) -> tuple[Workload, ...]:
    """Each job with the cap and the hours that were found for it on this fleet."""
    by_name = {each.name: each for each in workloads}
    for name, in_flight, hours in usage.pools[0].backfill_caps:
        job = by_name[name]
        by_name[name] = replace(job, in_flight=in_flight, demand=replace(job.demand, run_hours=hours))
    return tuple(by_name.values())


def _table(records: Records) -> pd.DataFrame:
    table = pd.DataFrame(records)
    return table.assign(
        arrival_s=table.arrival_s.round(6),
        replica=table.replica.astype("Int32").mask(table.replica == NONE),
        outcome=np.array(_OUTCOMES, object)[records["outcome"]],
        ttft_ms=(table.ttft_s * 1000).round(3),
        e2e_ms=(table.e2e_s * 1000).round(3),
    )
