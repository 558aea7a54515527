"""A trace sent to a real server, request for request, to set beside what the simulator predicts for it."""

import asyncio
import csv
import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tco.curves.model import METRICS
from tco.errors import InputError
from tco.files.output import check_writable
from tco.finding import Finding
from tco.measure.endpoint import Endpoint
from tco.measure.load import Run
from tco.measure.reply import Outcome, Reply, failures_in, replies_in
from tco.measure.session import Session, open_session
from tco.measure.summary import doubts, latency_statistics
from tco.report.sentences.measuring import failures_text
from tco.scenario.targets import Tier
from tco.traffic.readers.reading import read_traffic_log
from tco.traffic.trace import Trace

PROMPT_TOLERANCE = 0.1
COLUMNS = ("arrival_s", "input_tokens", "output_tokens", "ttft_ms", "tpot_ms", "e2e_ms", "outcome")


@dataclass(frozen=True, kw_only=True)
class Replay:
    model: str
    server: str | None
    slo: Tier
    start_s: float
    outcomes: tuple[Outcome, ...]
    """In order of arrival."""
    complete: bool
    findings: tuple[Finding, ...]

    def verdict(self, outcome: Outcome) -> str:
        """useful, late, or the kind of failure."""
        if not isinstance(outcome, Reply):
            return outcome.kind
        pairs = ((getattr(outcome, f"{metric}_ms"), getattr(self.slo, f"{metric}_ms")) for metric in METRICS)
        return "late" if any(value and limit and value > limit for value, limit in pairs) else "useful"

    def document(self) -> dict[str, Any]:
        """Attainment is over all offered requests. Latencies are those of the replies."""
        verdicts, replies = [self.verdict(outcome) for outcome in self.outcomes], replies_in(self.outcomes)
        return {
            "model": self.model,
            "server": self.server,
            "complete": self.complete,
            "slo": {f"{metric}_ms": getattr(self.slo, f"{metric}_ms") for metric in METRICS},
            "attainment": verdicts.count("useful") / len(verdicts),
            "requests": {
                "offered": len(verdicts),
                "useful": verdicts.count("useful"),
                "late": verdicts.count("late"),
                "failed": len(verdicts) - len(replies),
            },
            "errors": dict(failures_in(self.outcomes)),
            **{f"{metric}_ms": latency_statistics(replies, metric) for metric in METRICS},
        }

    def requests_csv(self) -> str:
        text = io.StringIO()
        writer = csv.DictWriter(text, COLUMNS, lineterminator="\n")
        writer.writeheader()
        for outcome in self.outcomes:
            figures = {name: getattr(outcome, name, None) for name in COLUMNS[1:-1]}
            row = {name: round(value, 2) for name, value in figures.items() if value is not None}
            writer.writerow(
                row | {"arrival_s": round(outcome.due_s - self.start_s, 4), "outcome": self.verdict(outcome)}
            )
        return text.getvalue()


def check_results_file(out: Path, trace: Path) -> None:
    """Only an earlier replay's results are replaced, since `--out` also names the table of a long measurement."""
    check_writable(out, [trace])
    header = ",".join(COLUMNS).encode()
    if out.exists():
        with out.open("rb") as file:
            if file.read(len(header)) not in (b"", header):
                raise InputError(f"{out}: exists, and is not the result of a replay. Choose another --out.")


def read_trace(path: Path, budget_s: float) -> Trace:
    """The requests that arrive in the first `budget_s`."""
    if not isinstance(trace := read_traffic_log(path), Trace):
        raise InputError(f"{path}: holds rates, not requests. Give a row a request, with its time and both lengths.")
    count = int(np.searchsorted(trace.arrival_s, budget_s, side="right"))
    if count == len(trace.arrival_s):
        return trace
    if not count:
        raise InputError(f"--budget-s {budget_s:g}: the trace's first request comes later than that. Raise it.")
    cut = Finding("budget_spent", left_out=len(trace.arrival_s) - count, replayed=count)
    return replace(trace.take(slice(count)), notices=(*trace.notices, cut))


async def replay(
    endpoint: Endpoint,
    trace: Trace,
    slo: Tier,
    *,
    model: str | None = None,
    timeout_s: float = 300.0,
    show: Callable[[str], None] = lambda _: None,
) -> Replay:
    """When cancelled, gives the requests before the first unfinished one: the later ones would be only the fast."""
    show("warming up")
    async with open_session(endpoint, model, timeout_s) as session:
        show(f"replaying {len(trace.arrival_s):,} requests over {trace.span_s:,.0f} s")
        requests = map(session.ruler.request, map(int, trace.input_tokens), map(int, trace.output_tokens))
        run = Run(session.send)
        with suppress(asyncio.CancelledError):
            await run.open_loop(map(float, trace.arrival_s), requests)
    ended = zip(sorted(run.outcomes, key=lambda outcome: outcome.due_s), map(float, trace.arrival_s), strict=False)
    run.outcomes = [outcome for outcome, arrival_s in ended if outcome.due_s == run.start_s + arrival_s]
    if not run.outcomes:
        raise asyncio.CancelledError
    if not replies_in(run.outcomes):
        failures = failures_text(failures_in(run.outcomes), len(run.outcomes))
        raise InputError(f"{endpoint.url}: {failures}. The first: {run.outcomes[0]}.")
    return Replay(
        model=session.send.dialect.model,
        server=session.server.version,
        slo=slo,
        start_s=run.start_s,
        outcomes=tuple(run.outcomes),
        complete=len(run.outcomes) == len(trace.arrival_s),
        findings=(
            *trace.notices,
            *(doubt.about("The replay") for doubt in doubts(run)),
            *_prompt_doubts(run, trace, session),
        ),
    )


def _prompt_doubts(run: Run, trace: Trace, session: Session) -> Iterator[Finding]:
    wanted = trace.input_tokens[np.flatnonzero([isinstance(outcome, Reply) for outcome in run.outcomes])]
    share = sum(reply.input_tokens for reply in replies_in(run.outcomes)) / int(wanted.sum(dtype=np.int64))
    if abs(share - 1) > PROMPT_TOLERANCE:
        yield Finding("prompt_lengths_differ", share=share, shortest_tokens=session.ruler.shortest_tokens)
