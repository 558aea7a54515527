"""A reconciliation in words and tables, for the terminal, the page, the workbook and the app; and as JSON."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from rich.console import Group, RenderableType

from tco.analyses.reconcile.cloud_bill import MatchedBill
from tco.analyses.reconcile.results import Load, Month, Reconciliation
from tco.curves.observations import moment
from tco.report.document import json_ready
from tco.report.observed import observed_document
from tco.report.sentences import sentence, warning_documents
from tco.report.terminal_parts import NONE, bullets, figures_table, plain, section, warnings
from tco.report.wording import amount, counted, figure, limits, listed, money, percent
from tco.units import SECONDS_PER_HOUR
from tco.version import __version__

CAUSE_MEANINGS = {
    "volume": "more or fewer requests, and when they came",
    "lengths": "longer or shorter prompts and replies",
    "cache": "more or less of each prompt found cached",
    "efficiency": "more or fewer replicas than that traffic needed",
    "price": "the bill against the plan's rates",
}
MOST_CHARGES = 10


@dataclass(frozen=True)
class Listing:
    """Its first column names each row. The others hold figures."""

    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


def verdict_text(found: Reconciliation) -> str:
    planned, currency = found.planned.monthly_cost, found.currency
    cost = f"{found.candidate} cost {money(found.actual.monthly_cost, currency)} a month"
    if not found.bill:
        cost += " at the plan's prices"
    notable = sorted(
        (each for each in found.variance.items() if is_notable(each[1], found)), key=lambda each: -abs(each[1])
    )
    causes = listed([f"{cause} ({signed(value, currency)})" for cause, value in notable])
    if not is_notable(found.difference, found):
        return f"{cost}, as planned." + (f" Changes in {causes} cancel out." if causes else "")
    side = "over" if found.difference > 0 else "under"
    share = f" ({percent(abs(found.difference) / planned)})" if planned else ""
    off = f"{money(abs(found.difference), currency)}{share} {side} the planned {money(planned, currency)}"
    return f"{cost}, {off}." + (f" That comes from {causes}." if causes else "")


def is_notable(value: float, found: Reconciliation) -> bool:
    return abs(value) > 1e-5 * max(found.planned.monthly_cost, found.actual.monthly_cost)


def signed(value: float, currency: str) -> str:
    return ("+" if value > 0 else "") + money(value, currency)


def qualifier_texts(found: Reconciliation) -> list[str]:
    return [_fit_text(found), _needed_text(found)]


def _fit_text(found: Reconciliation) -> str:
    errors = [
        f"{each.metric.upper()} {each.error:+z.0%}" for each in found.prediction.latencies if each.error is not None
    ]
    if found.prediction.fit_holds is None:
        return "The observations have no mean latency, so they cannot show whether the fit still holds."
    holds = "still holds" if found.prediction.fit_holds else "no longer holds"
    return f"The fit {holds}: against the observed means, it predicts {listed(errors)}."


def _needed_text(found: Reconciliation) -> str:
    needed, ran = found.needed, found.observed
    if needed.replicas_range is None or needed.bill is None or needed.status == "fails_slo":
        why = sentence(needed.reason).rstrip(".") if needed.reason else "does not meet the SLO"
        return f"No fleet would do: on this traffic, {found.candidate} {why}."
    low, high = needed.replicas_range
    size = counted(needed.replicas or 0, "replica") + (f" ({low:,} to {high:,})" if low != high else "")
    size = f"an autoscaled fleet of up to {size}" if needed.candidate.fleet.autoscale else size
    spares = f" and {needed.spare_replicas:,} spare" if needed.spare_replicas else ""
    mean = ran.replica_hours * SECONDS_PER_HOUR / ran.observed_s
    return (
        f"For this traffic, {size}{spares} would do, for {money(needed.bill.total, found.currency)} a month at the "
        f"plan's prices. On average, {amount(mean)} ran."
    )


def listings(found: Reconciliation) -> list[Listing]:
    return [variance_listing(found), month_listing(found), *prediction_listings(found), *bill_listings(found)]


def variance_listing(found: Reconciliation) -> Listing:
    currency = found.currency
    causes = [
        (
            f"{cause.capitalize()}: {CAUSE_MEANINGS[cause]}",
            signed(value, currency) if is_notable(value, found) else NONE,
        )
        for cause, value in found.variance.items()
    ]
    ends = [
        (name, money(month.monthly_cost, currency))
        for name, month in (("Planned", found.planned), ("Actual", found.actual))
    ]
    return Listing("From the plan to what it cost", ("", "A month"), [ends[0], *causes, ends[1]])


def month_listing(found: Reconciliation) -> Listing:
    def cash(value: float) -> str:
        return money(value, found.currency)

    figures: dict[str, tuple[str, Callable[[float], str]]] = {
        "Requests": ("requests", figure),
        "Mean prompt, tokens": ("input_tokens", figure),
        "Mean reply, tokens": ("output_tokens", figure),
        "Prompt tokens cached": ("cached_prompt_share", percent),
        "Replica-hours": ("replica_hours", figure),
        "Requests within the SLO": ("attainment", percent),
        "Per thousand requests": ("cost_per_1k_requests", cash),
        "Per million output tokens": ("cost_per_m_output_tokens", cash),
        "Per million useful tokens": ("cost_per_m_useful_tokens", cash),
    }
    rows = [
        (label, *(_shown(getattr(month, key), worded) for month in (found.planned, found.actual)))
        for label, (key, worded) in figures.items()
    ]
    return Listing(
        "A month, planned and actual", ("", "Planned", "Actual"), [row for row in rows if set(row[1:]) != {NONE}]
    )


def _shown(value: float | tuple[float, float] | None, worded: Callable[[float], str]) -> str:
    if isinstance(value, tuple):
        return " to ".join(dict.fromkeys(map(worded, value)))
    return NONE if value is None else worded(value)


def prediction_listings(found: Reconciliation) -> list[Listing]:
    prediction = found.prediction
    rows = [
        (
            f"Mean {each.metric.upper()}, ms",
            _shown(each.observed_ms, figure),
            figure(each.predicted_ms),
            NONE if each.error is None else f"{each.error:+z.0%}",
        )
        for each in prediction.latencies
    ]
    rows.append(
        ("Requests within the SLO", _shown(found.actual.attainment, percent), percent(prediction.attainment), NONE)
    )
    metrics = [each.metric for each in prediction.latencies][:2]

    def row(load: Load) -> tuple[str, ...]:
        return (
            f"{amount(load.rate_rps)}/s on {load.replicas:,}",
            f"{load.input_tokens:,.0f}/{load.output_tokens:,.0f}",
            amount(load.hours),
            *(_shown(ms.get(metric), figure) for metric in metrics for ms in (load.observed_ms, load.predicted_ms)),
        )

    latencies = [f"{metric.upper()} {side}" for metric in metrics for side in ("observed", "predicted")]
    overall = Listing("The model, on the traffic and fleet that ran", ("", "Observed", "Predicted", "Error"), rows)
    headers = ("Requests, on replicas", "Tokens", "Hours", *latencies)
    by_load = Listing("By load", headers, list(map(row, prediction.loads)), "Latencies are means, in ms.")
    return [overall, by_load] if len(prediction.loads) > 1 else [overall]


def bill_listings(found: Reconciliation) -> list[Listing]:
    if (bill := found.bill) is None:
        return []
    shown, others = bill.charges[:MOST_CHARGES], bill.charges[MOST_CHARGES:]
    sums = [
        (": ".join(filter(None, (each.service, each.description or each.category))) or "Charges", [each])
        for each in shown
    ]
    sums += [(f"{len(others):,} more", list(others))] if others else []
    rows = [
        (name, f"{sum(each.rows for each in some):,}", money(sum(each.effective_cost for each in some), bill.currency))
        for name, some in (*sums, ("All that matched", bill.charges))
    ]
    return [Listing("What matched in the bill", ("Charge", "Rows", "EffectiveCost"), rows, bill_note(bill))]


def bill_note(bill: MatchedBill) -> str:
    whole = money(bill.file_effective_cost, bill.currency)
    return (
        f"Within the observed time, {f'where {listed(bill.filters)}' if bill.filters else 'with no filter'}. The whole "
        f"of {bill.path.name} has {counted(bill.file_rows, 'row')} and {whole}."
    )


def assumption_texts(found: Reconciliation) -> Iterator[str]:
    observed = found.observed
    yield (
        f"The {amount(observed.observed_s / SECONDS_PER_HOUR)} hours observed from {moment(observed.start_s[0])} to "
        f"{moment(observed.end_s[-1])} are scaled to a month of 730."
    )
    if not found.bill:
        yield "With no bill, the observed replica-hours are costed at the plan's prices."
    if found.unbilled:
        unbilled = money(found.unbilled, found.currency)
        yield f"The plan's software and operations, {unbilled} a month, are added to the bill."
    fleet = found.needed.candidate
    if fleet.rent and (base := fleet.rent.reserved_replicas):
        yield f"The plan's commitment to {counted(base, 'replica')} stands, and is paid for whether or not they ran."
    if fleet.own:
        yield "The servers that ran are costed, with the energy that the model gives. Any that stood unused are not."
    yield "Causes are taken in the order shown, in whole replicas. Bursts and the spread of lengths are the plan's."
    slo = limits(found.comparison.scenario.slo.tiers[0])
    if found.actual.attainment is None:
        yield f"The observations lack the histograms or percentiles to tell how many requests were useful ({slo})."
    else:
        yield f"Useful means {slo}. Histograms only bound that share, and count only requests that were served."


def reconciliation_report(found: Reconciliation) -> RenderableType:
    parts: list[RenderableType] = [plain(verdict_text(found), "bold"), *map(plain, qualifier_texts(found))]
    for listing in listings(found):
        table = figures_table(
            *(
                header.replace(" ", "\n") if len(listing.headers) > 4 and at else header
                for at, header in enumerate(listing.headers)
            )
        )
        for row in listing.rows:
            table.add_row(*map(plain, row))
        parts.append(section(listing.title, table, *([plain(listing.note, "dim")] if listing.note else [])))
    return Group(*parts, bullets("Assumed", assumption_texts(found)), warnings(found.findings))


def reconciliation_document(found: Reconciliation) -> dict[str, Any]:
    needed, prediction = found.needed, found.prediction
    observed = {key: value for key, value in observed_document(found.observed).items() if key != "warnings"}
    document = {
        "schema": 1,
        "tco_version": __version__,
        "currency": found.currency,
        "candidate": found.candidate,
        "verdict": " ".join((verdict_text(found), *qualifier_texts(found))),
        "planned": _month_document(found.planned),
        "actual": _month_document(found.actual) | {"at_plan_prices": found.at_plan_prices, "unbilled": found.unbilled},
        "difference": found.difference,
        "variance": found.variance,
        "prediction": {
            "fit_holds": prediction.fit_holds,
            "attainment": prediction.attainment,
            "latencies": [asdict(each) | {"error": each.error, "holds": each.holds} for each in prediction.latencies],
            "loads": list(map(asdict, prediction.loads)),
        },
        "needed": {
            "status": needed.status,
            "replicas": needed.replicas,
            "replicas_range": needed.replicas_range,
            "spare_replicas": needed.spare_replicas,
            "monthly_cost": needed.bill.total if needed.bill else None,
        },
        "observed": observed,
        "bill": found.bill and asdict(found.bill),
        "assumptions": list(assumption_texts(found)),
        "warnings": warning_documents(found.findings),
    }
    return json_ready(document)


def _month_document(month: Month) -> dict[str, Any]:
    costs = ("cost_per_1k_requests", "cost_per_m_output_tokens", "cost_per_m_useful_tokens")
    figures = asdict(month) | {key: getattr(month, key) for key in costs}
    return {
        key: {"low": each[0], "high": each[1]} if isinstance(each, tuple) else each for key, each in figures.items()
    }
