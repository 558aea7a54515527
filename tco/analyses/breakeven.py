"""Each candidate's cost as the volume or a latency limit moves, and the values at which the winner changes."""

import math
from collections.abc import Iterator, Sequence

from tco.analyses.answers import BreakEven, CostCurve, Crossover, CurvePoint, Over, for_model
from tco.analyses.crossovers import Winners, confirmed_winners
from tco.analyses.sweep.axis import MOST_REQUESTS_PER_DAY, Axis, plain_axis, streams_of, volume_axis
from tco.analyses.sweep.curve import FleetCurve, unit_cost
from tco.analyses.sweep.intervals import GRID_STEP, changes, middle, rounded
from tco.analyses.sweep.sweep import Sweep, grid, rivals
from tco.comparison.planner import Planner
from tco.comparison.results import Comparison, Ranking
from tco.errors import InputError
from tco.finding import Finding

DECADES = 5
_STEPS_DRAWN = 48
_MARKS = (1, 1.2, 1.5, 1.8, 2.2, 2.6, 3, 3.7, 4.5, 5.5, 6.7, 8.2)


def break_even(
    planner: Planner,
    comparison: Comparison,
    over: Over = "requests_per_day",
    low: float | None = None,
    high: float | None = None,
    workload: str | None = None,
) -> BreakEven:
    axis = (
        volume_axis(comparison, workload=workload)
        if over == "requests_per_day"
        else _limit_axis(comparison, over, workload)
    )
    low, high = _span(low, high, _usual_volumes(axis) if axis.is_volume else _usual_limits(comparison, axis), axis.now)
    values = grid(low, axis.now or low, high, GRID_STEP if axis.is_volume else 2)
    sweep = Sweep(planner, comparison, axis, rivals(comparison))
    sweep.size_grid(values)
    found: list[Winners] = []
    findings: list[Finding] = []
    for ranking in comparison.rankings:
        if names := [name for name in sweep.curves if name in ranking.names]:
            found.append(confirmed_winners(sweep, names, low, high, ranking.model))
            said = [
                *_about_winners(found[-1], over),
                Finding("winner_at_own_value", over=over, now=axis.now, winner=ranking.winner),
            ]
            said += [] if axis.is_volume else _halved_and_doubled(sweep, comparison, ranking, over, (low, high))
            findings += for_model(ranking.model, said)
    if findings:
        findings += _about_workloads(comparison, axis)
    crossovers = tuple(crossover for winners in found for crossover in winners.crossovers)
    curves = (sweep.curves[result.name] for result in comparison.candidates if result.name in sweep.curves)
    return BreakEven(
        comparison=comparison,
        over=over,
        workload=axis.owner,
        now=axis.now,
        low=low,
        high=high,
        curves=tuple(_cost_curve(curve, values, axis) for curve in curves),
        crossovers=crossovers,
        pockets=tuple(pocket for winners in found for pocket in winners.pockets),
        findings=tuple(findings) or (Finding("none_can_win"),),
        notices=tuple(_notices(sweep, crossovers)),
    )


def _limit_axis(comparison: Comparison, over: Over, workload: str | None) -> Axis:
    streams = [each for each in streams_of(comparison, workload) if not each.stated.job]
    if not streams:
        raise InputError("--over: a [job] has no latency limit, only its deadline. Leave --over out.")
    if len(streams) > 1:
        names = ", ".join(each.stated.name for each in streams)
        raise InputError(f"--over: each workload has limits of its own. Add --workload, with one of: {names}.")
    if not comparison.has_tokens and over != "e2e_ms":
        raise InputError("--over: the measurements have no tokens, so only a whole request is timed. Use e2e-ms.")
    return plain_axis(comparison, streams[0], f"slo.{over}")


def _about_workloads(comparison: Comparison, axis: Axis) -> Iterator[Finding]:
    if len(comparison.workloads) > 1:
        yield Finding("workloads_swept", workload=axis.owner)
    for stream in streams_of(comparison, axis.owner) if axis.is_volume else ():
        if job := stream.stated.job:
            yield Finding("job_as_a_volume", requests=job.requests, requests_per_day=stream.requests_per_day)


def _usual_volumes(axis: Axis) -> tuple[float, float]:
    """From three decades below the plan's own to two above, but from no less than 100 a day."""
    decade = math.floor(math.log10(axis.now or 1) + 1e-9)
    first = min(max(decade - 3, min(decade, 2)), 6)
    return 10.0**first, 10.0 ** (first + DECADES)


def _usual_limits(comparison: Comparison, axis: Axis) -> tuple[float, float]:
    """Around the plan's limit. With none, from where the fastest candidate fails to where the slowest is free of it."""
    if axis.now:
        return rounded(axis.now / 8), rounded(axis.now * 4)
    served = (
        each for result in rivals(comparison) for each in (result.usage and result.usage.workloads) or [result.served]
    )
    latencies = [
        getattr(each, axis.key.rpartition(".")[2]) for each in served if each.name in ("", axis.owner or each.name)
    ]
    typical, slowest = ([getattr(each, key) for each in latencies if each and each.p50] for key in ("p50", "p99"))
    return rounded(min(typical, default=1000) / 2), rounded(max(slowest, default=10_000) * 2)


def _span(low: float | None, high: float | None, usual: tuple[float, float], now: float | None) -> tuple[float, float]:
    """An end that was given alone keeps the usual width. The plan's own value is always within."""
    for flag, value in (("--from", low), ("--to", high)):
        if value is not None and not 0 < value <= MOST_REQUESTS_PER_DAY:
            raise InputError(f"{flag} {value:g}: should be above 0 and at most {MOST_REQUESTS_PER_DAY:g}.")
    if low and high and low >= high:
        raise InputError(f"--from ({low:g}) is not below --to ({high:g}). Are they swapped?")
    width = usual[1] / usual[0]
    low = low or (usual[0] if not high or high > usual[0] else high / width)
    high = high or min(usual[1] if low < usual[1] else low * width, MOST_REQUESTS_PER_DAY)
    return min(low, now or low), max(high, now or high)


def _about_winners(winners: Winners, over: Over) -> Iterator[Finding]:
    crossovers, pockets = winners.crossovers, winners.pockets
    edges = [winners.intervals[0].low, *(each.at for each in crossovers), winners.intervals[-1].high]
    is_estimate = [False, *(not each.confirmed for each in crossovers), False]
    for place, interval in enumerate(winners.intervals):
        yield Finding(
            "winner_between",
            over=over,
            winner=interval.winner,
            ends=(edges[place], edges[place + 1]),
            estimated=(is_estimate[place], is_estimate[place + 1]),
            has_pockets=any(interval.low <= middle(each.low, each.high) < interval.high for each in pockets),
            is_last=place == len(crossovers),
        )
    yield from (Finding("change_not_clean", over=over, crossover=each) for each in crossovers if each.unsettled)
    for pair in dict.fromkeys((each.winner, each.around) for each in pockets):
        alike = tuple(each for each in pockets if (each.winner, each.around) == pair)
        yield Finding("undercut_in_pockets", over=over, pockets=alike)


def _halved_and_doubled(
    sweep: Sweep, comparison: Comparison, ranking: Ranking, over: Over, span: tuple[float, float]
) -> Iterator[Finding]:
    """What halving the limit costs, and what doubling it saves."""
    now, names = sweep.axis.now, [name for name in sweep.curves if name in ranking.names]
    today = unit_cost(comparison.named(ranking.winner)) if ranking.winner else 0.0
    for limit in (rounded(now / 2), rounded(now * 2)) if now and today else ():
        if span[0] <= limit <= span[1]:
            if winner := sweep.confirm_winner(limit, names):
                sweep.size([(winner, limit)])
            yield Finding(
                "limit_moved",
                over=over,
                limit=limit,
                is_halved=limit < (now or 0),
                winner=winner,
                cost=sweep.curves[winner].cost(limit) if winner else None,
                today=today,
                currency=comparison.scenario.currency,
                unit=comparison.unit,
            )


def _cost_curve(curve: FleetCurve, grid_values: Sequence[float], axis: Axis) -> CostCurve:
    """A latency limit can change the fleet abruptly, so along it there are only the grid and the points sized."""

    def step(at: float) -> int | None:
        fleet = curve.fleet(at)
        return min(fleet.replicas or 0, _STEPS_DRAWN) if fleet else None

    low, high = grid_values[0], grid_values[-1]
    values = {*grid_values, *(point.at for point in curve.points)}
    if axis.is_volume:
        decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)))
        marks = (float(f"{mark}e{decade}") for decade in decades for mark in _MARKS)
        values.update(at for at in marks if low < at < high)
        values.update(side for sides in list(changes(step, sorted(values), precision=2e-3)) for side in sides)
    points = tuple(_point(curve, at) for at in sorted(values))
    return CostCurve(name=curve.today.name, colour=curve.today.colour, points=points)


def _point(curve: FleetCurve, at: float) -> CurvePoint:
    fleet = curve.fleet(at)
    return CurvePoint(
        at=at,
        replicas=fleet.replicas if fleet else None,
        monthly_cost=fleet.bill.total if fleet and fleet.bill else None,
        unit_cost=fleet.unit_cost.value if fleet and fleet.unit_cost else None,
        simulated=curve.point_at(at) is not None,
    )


def _notices(sweep: Sweep, crossovers: Sequence[Crossover]) -> Iterator[Finding]:
    if any(crossover.confirmed is None for crossover in crossovers):
        yield Finding("crossover_unconfirmed")
    if any(crossover.unsettled for crossover in crossovers):
        yield Finding("crossover_unsettled")
    for name, curve in sweep.curves.items():
        if any(pool.candidate.fleet.replicas for pool in curve.today.pools):
            yield Finding("fleet_held").about(name)
