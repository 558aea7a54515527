"""An observation table's totals, in words and as JSON."""

from pathlib import Path
from typing import Any

from tco.curves.observations import Observations, moment, weighted_mean
from tco.report.sentences import warning_documents
from tco.report.wording import amount, counted, figure, percent
from tco.units import SECONDS_PER_HOUR


def observed_document(observed: Observations) -> dict[str, Any]:
    means = {name: values for name, values in observed.latencies_ms.items() if "_mean_" in name}
    return {
        "model": observed.model,
        "server": observed.server,
        "start": moment(observed.start_s[0]),
        "end": moment(observed.end_s[-1]),
        "windows": len(observed),
        "observed_hours": observed.observed_s / SECONDS_PER_HOUR,
        "requests": float(observed.requests.sum()),
        "input_tokens": observed.mean_lengths[0],
        "output_tokens": observed.mean_lengths[1],
        "cached_prompt_share": observed.mean_cached_share,
        "replica_hours": observed.replica_hours,
        **{name: weighted_mean(values, observed.requests) for name, values in means.items()},
        "rough_percentiles": observed.rough_percentiles,
        "warnings": warning_documents(observed.findings),
    }


def observed_text(observed: Observations, path: Path) -> str:
    totals = observed_document(observed)
    cached = "" if (share := totals["cached_prompt_share"]) is None else f", {percent(share)} of it cached,"
    latencies = [
        f"{metric.upper()} {figure(ms)} ms"
        for metric in ("ttft", "tpot", "e2e")
        if (ms := totals.get(f"{metric}_mean_ms"))
    ]
    fleet = dict.fromkeys(map(amount, (observed.replicas.min(), observed.replicas.max())))
    return "\n".join(
        [
            f"{observed.model or 'A model'} on {observed.server}, from {totals['start']} to {totals['end']}:",
            f"  {counted(totals['requests'], 'request')}, with a mean prompt of {amount(totals['input_tokens'])} "
            f"tokens{cached} and a mean reply of {amount(totals['output_tokens'])}",
            f"  {amount(totals['replica_hours'])} replica-hours, with {' to '.join(fleet)} running",
            *([f"  Mean {', '.join(latencies)}"] if latencies else []),
            f"{path} holds {counted(len(observed), 'window')}. Give it to tco reconcile --actual, or to --trace.",
        ]
    )
