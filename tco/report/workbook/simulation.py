"""The Simulation sheet: what each simulated fleet used and delivered. It holds values only, and no price."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace

from tco.comparison.chargeback import charges, pool_shares
from tco.comparison.results import CandidateResult, Comparison, PoolResult
from tco.cost.rental import hours_above
from tco.report.ranking_table import STATUS_WORDS, shown_latencies, status_words
from tco.report.sentences import sentence
from tco.report.workbook import styles
from tco.report.workbook.bills import LINES, QUANTITIES, items_of
from tco.report.workbook.book import Book, Cell, Column, span
from tco.report.workbook.contents import Contents, Volume
from tco.report.workbook.formula import Expr, Term, index
from tco.report.workbook.inputs import Inputs
from tco.report.workbook.styles import NONE
from tco.sim.result import PoolUsage, SimResult
from tco.units import HOURS_PER_MONTH

BEST, OPTIMISTIC, CAUTIOUS = "best", "optimistic", "cautious"
PASSES = STATUS_WORDS["ok"]

Figures = dict[str, float | str]

_NOTE = (
    "Values from the simulation, for one month: changing them needs a rerun. Bold rows are the plan. Optimistic and "
    "cautious rows are the ends of its range. Where a volume has several fleets, prices pick the cheapest."
)
_COLUMNS = {
    "number": Column("Row", styles.GENERAL | {"align": "left"}, 5),
    "name": Column("Candidate", styles.TEXT, 20),
    "multiple": Column("Volume", styles.TIMES, 9),
    "estimate": Column("Estimate", styles.AFTER_FIGURES, 12),
    "pool": Column("Pool", styles.TEXT, 16),
    "status": Column("Targets", styles.TEXT, 13),
    "replicas": Column("Replicas", styles.COUNT, 10),
    "spares": Column("Replicas held spare", styles.COUNT, 10),
    "servers": Column("Servers", styles.COUNT, 9),
    "running_hours": Column("Replica-hours running", styles.COUNT, 14),
    "replica_months": Column(QUANTITIES["replica_months"], styles.DECIMAL, 10),
    "kwh": Column(QUANTITIES["kwh"], styles.COUNT, 11),
    "whole_kwh": Column("kWh with idle", styles.COUNT, 11),
    **{key: Column(QUANTITIES[key], styles.DECIMAL) for key in QUANTITIES if key.startswith("api_")},
    "useful_requests": Column("Useful requests", styles.COUNT, 16),
    "useful_tokens": Column("Useful output tokens", styles.COUNT, 19),
    "useful_input": Column("Useful input tokens", styles.COUNT, 19),
    "attainment": Column("Attainment", styles.ATTAINMENT, 12),
    "busy_hour": Column("In the busy hour", styles.ATTAINMENT, 10),
    "utilisation": Column("Utilisation", styles.SHARE, 12),
    "headroom": Column("Headroom", styles.SHARE, 11),
    "cache_hit_share": Column("Prompt tokens cached", styles.SHARE, 11),
    "ttft_ms": Column("TTFT p95, ms", styles.COUNT, 10),
    "tpot_ms": Column("TPOT p95, ms", styles.COUNT | {"num_format": "#,##0.0"}, 10),
    "e2e_ms": Column("Whole p95, ms", styles.COUNT, 10),
    "place": Column("Place as run", styles.COUNT, 8),
    "reason": Column("Why it fails", styles.AFTER_FIGURES, 70),
}
_OF_A_WORKLOAD = {
    "used": "share used",
    "idle": "share idle",
    "fresh_tokens": "share of new prompt tokens",
    "cached_tokens": "share of cached tokens",
    "output_tokens": "share of output tokens",
    "requests": "share of requests",
    "useful": "useful work",
}
_ALWAYS = ("replicas", "spares", "useful_requests", "utilisation", "headroom", "cache_hit_share")


@dataclass(frozen=True, kw_only=True, eq=False)
class Fleet:
    """It takes one row for each pool. What concerns the whole fleet is in the first."""

    volume: Volume
    result: CandidateResult
    estimate: str
    usage: SimResult | None
    rows: tuple[Mapping[str, Cell], ...] = ()

    @property
    def number(self) -> int:
        return int(self.rows[0]["number"].value)


@dataclass(frozen=True)
class Simulation:
    fleets: Sequence[Fleet]
    columns: Mapping[str, Expr]

    def look_up(self, key: str, number: Term) -> Expr:
        return index(self.columns[key], number)

    def of(self, name: str, volume: Volume | None = None, estimate: str = BEST) -> list[Fleet]:
        return [
            fleet
            for fleet in self.fleets
            if fleet.result.name == name and fleet.estimate == estimate and volume in (None, fleet.volume)
        ]


def write_simulation(book: Book, contents: Contents, inputs: Inputs) -> Simulation:
    fleets = [
        fleet
        for result in contents.comparison.candidates
        for volume in contents.volumes
        for fleet in _fleets(volume, volume.comparison.named(result.name))
    ]
    figures = [list(_figures(fleet)) for fleet in fleets]
    used = {"number", *_ALWAYS, *(key for rows in figures for row in rows for key in row)}
    used |= {key for result in contents.comparison.candidates for key in _needed(result)}
    columns = {key: column for key, column in _COLUMNS.items() if key in used} | _workload_columns(contents.comparison)
    keys = list(columns)
    sheet = book.table_sheet("Simulation", _NOTE, list(columns.values()), frozen_columns=3)
    sheet.banner(inputs.warning)
    all_rows: list[dict[str, Cell]] = []
    for place, (fleet, rows) in enumerate(zip(fleets, figures, strict=True)):
        style = styles.BOLD if fleet.volume is contents.plan and fleet.estimate == BEST else {}
        if place and fleets[place - 1].result.name != fleet.result.name:
            style = style | {"top": 1}
        for row in rows:
            row["number"] = len(all_rows) + 1
            cells = sheet.add([row.get(key, NONE) for key in keys], style)
            all_rows.append(dict(zip(keys, cells, strict=True)))
        fleets[place] = replace(fleet, rows=tuple(all_rows[-len(rows) :]))
    sheet.worksheet.print_area(0, 0, sheet.row - 1, keys.index("place") - 1)
    return Simulation(fleets, {key: span([row[key] for row in all_rows]) for key in keys})


def _fleets(volume: Volume, result: CandidateResult) -> Iterator[Fleet]:
    """Those that a change of price could make the cheapest."""
    sizing = result.sizing
    if result.usage is None:
        yield Fleet(volume=volume, result=result, estimate=BEST, usage=None)
        return
    for estimate, options in ((BEST, sizing.options), (OPTIMISTIC, sizing.optimistic), (CAUTIOUS, sizing.cautious)):
        passing = (usage for usage in options if usage.failure is None and usage.served.on_time)
        kept = [usage for usage in passing if result.using(usage).fits_site]
        if not kept and options:
            kept = list(filter(None, [result.cheapest_of(options).usage]))
        yield from (Fleet(volume=volume, result=result, estimate=estimate, usage=usage) for usage in kept)


def _figures(fleet: Fleet) -> Iterator[Figures]:
    result = fleet.result.using(fleet.usage) if fleet.usage else fleet.result
    for place, pool in enumerate(result.pools):
        row: Figures = {"name": result.name, "multiple": fleet.volume.multiple, "estimate": fleet.estimate}
        if result.candidate.hybrid:
            row["pool"] = pool.name
        if pool.usage:
            row |= _of_pool(pool, pool.usage)
        row |= _of_workloads(result, pool, fleet.volume.comparison)
        yield row if place else row | _of_fleet(fleet, result, fleet.volume.comparison)


def workload_key(figure: str, place: int) -> str:
    return f"{figure} of workload {place}"


def _workload_columns(comparison: Comparison) -> dict[str, Column]:
    """Only where several share the fleet."""
    names = [each.name for each in comparison.workloads]
    return {
        workload_key(figure, place): Column(
            f"{name}: {label}", styles.COUNT if figure == "useful" else styles.FACTOR, 17
        )
        for place, name in enumerate(names if len(names) > 1 else ())
        for figure, label in _OF_A_WORKLOAD.items()
    }


def _of_workloads(result: CandidateResult, pool: PoolResult, comparison: Comparison) -> Figures:
    workloads = comparison.workloads
    figures: Figures = {workload_key(key, at): 0 for key in _OF_A_WORKLOAD for at in range(len(workloads))}
    if len(workloads) > 1 and pool.usage:
        for place, (shares, charge) in enumerate(
            zip(pool_shares(pool, workloads), charges(result, workloads), strict=True)
        ):
            useful = charge.useful_output_tokens if result.has_tokens else charge.useful_requests
            known = asdict(shares) | {"useful": useful, "requests": charge.served.offered / result.served.offered}
            figures |= {workload_key(key, place): value for key, value in known.items()}
    return figures


def _needed(result: CandidateResult) -> Iterator[str]:
    """The columns that its bill refers to, even if it has no fleet at any volume."""
    for pool in result.pools:
        yield from filter(None, (LINES[item].quantity for item in items_of(pool.candidate, fully_loaded=True)))
        if pool.candidate.own and pool.candidate.own.sunk:
            yield "whole_kwh"


def _of_pool(pool: PoolResult, usage: PoolUsage) -> Figures:
    quantities = {line.item: line.quantity for line in pool.bill.lines} if pool.bill else {}
    if pool.candidate.api:
        return {item: quantity for item, quantity in quantities.items() if item.startswith("api_")}
    running_hours = hours_above(0, usage.hours_at_size)
    figures: Figures = {
        "replicas": usage.replicas,
        "spares": usage.spare_replicas,
        "running_hours": running_hours,
        "replica_months": quantities.get("software", running_hours / HOURS_PER_MONTH),
    }
    if pool.servers is not None:
        figures |= {"servers": pool.servers, "kwh": quantities["energy"]}
    elif pool.energy:
        figures["kwh"] = pool.energy.kwh / pool.site.pue
    if pool.fully_loaded:
        figures["whole_kwh"] = next(line.quantity for line in pool.fully_loaded.lines if line.item == "energy")
    return figures


def _of_fleet(fleet: Fleet, priced: CandidateResult, comparison: Comparison) -> Figures:
    result, usage = fleet.result, fleet.usage
    served, is_useful = usage.served if usage else result.served, result.status != "fails_quality"
    figures: Figures = {"attainment": served.attainment, "useful_requests": served.on_time * is_useful * bool(usage)}
    if comparison.has_tokens:
        figures["useful_tokens"] = served.on_time_output_tokens * is_useful * bool(usage)
    if comparison.has_prompts:
        figures["useful_input"] = served.on_time_input_tokens * is_useful * bool(usage)
    if not comparison.scenario.job:
        figures["busy_hour"] = served.busy_hour_attainment
        figures |= {key: latency.p95 for key in shown_latencies(comparison) if (latency := getattr(served, key))}
    figures |= {
        key: share
        for key in ("utilisation", "headroom", "cache_hit_share")
        if (share := getattr(priced, key)) is not None
    }
    if fleet.estimate == BEST:
        passes = result.status in ("ok", "unpriced")
        figures["status"] = PASSES if passes else status_words(result)
        figures["place"] = comparison.ranked.index(result) + 1
        figures |= {"reason": sentence(result.reason, "sheet")} if result.reason and not passes else {}
    return figures
