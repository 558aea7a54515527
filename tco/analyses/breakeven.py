"""Each candidate's cost as the volume or a latency limit moves, and the values at which the winner changes."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from tco.analyses.answers import BreakEven, CostCurve, Crossover, CurvePoint, Over, Pocket
from tco.analyses.breakeven_wording import job_sentence, limit_sentences, pocket_sentences, winner_sentences
from tco.analyses.sweep.axis import MOST_REQUESTS_PER_DAY, Axis, plain_axis, volume_axis
from tco.analyses.sweep.crossings import MARGIN, Crossings
from tco.analyses.sweep.response import Response
from tco.analyses.sweep.stretches import Stretch, changes, lasting
from tco.analyses.sweep.sweeper import Sweeper, rivals, rounded
from tco.comparison.planner import Planner
from tco.comparison.results import Comparison
from tco.errors import InputError
from tco.finding import Finding, Notice
from tco.scenario.targets import DEFAULT_SLO

DECADES = 5
_STEPS_DRAWN = 48
_MARKS = (1, 1.2, 1.5, 1.8, 2.2, 2.6, 3, 3.7, 4.5, 5.5, 6.7, 8.2)
_LEAST_SAVING = 0.005
_LIMIT_FACTORS = (1 / 8, 1 / 4, 1 / 3, 1 / 2, 0.7, 1, 1.4, 2, 4)


def break_even(
    planner: Planner,
    comparison: Comparison,
    over: Over = "requests_per_day",
    low: float | None = None,
    high: float | None = None,
) -> BreakEven:
    axis = volume_axis(comparison) if over == "requests_per_day" else _limit_axis(comparison, over)
    sweeper = Sweeper(planner, comparison, axis, rivals(comparison))
    low, high = _cover_volumes(sweeper, low, high) if axis.is_volume else _cover_limits(sweeper, comparison, low, high)
    crossovers: list[Crossover] = []
    pockets: list[Pocket] = []
    sentences: list[str] = []
    for ranking in comparison.rankings:
        if not (names := [name for name in sweeper.responses if name in ranking.names]):
            continue
        search = Crossings(sweeper, names, low, high, comparison.scenario.slo.attainment)
        raw = search.settled()
        kept = lasting(raw)
        found = [search.crossover(raw, below, above, ranking.model) for below, above in pairwise(kept)]
        brief = [pocket for pocket in _pockets(sweeper, raw, kept) if not _is_unsettled(pocket, found)]
        said = [*winner_sentences(kept, found, brief, over), *pocket_sentences(brief, over)]
        if not axis.is_volume:
            said += limit_sentences(sweeper, names, comparison, over, low)
        sentences += [f"For {ranking.model}: {each}" if ranking.model else each for each in said]
        crossovers += found
        pockets += brief
    if sentences and (job := comparison.scenario.job):
        sentences.append(job_sentence(job, axis.now or 1))
    return BreakEven(
        comparison=comparison,
        over=over,
        label=axis.label,
        now=axis.now,
        low=low,
        high=high,
        curves=tuple(_curve(response, low, high) for response in sweeper.responses.values()),
        crossovers=tuple(crossovers),
        pockets=tuple(pockets),
        sentences=tuple(sentences) or ("No candidate has a price and passes the quality gate, so none can win.",),
        notices=(*_notices(sweeper, crossovers), *(sweeper.extended(high) if axis.is_volume else ())),
    )


def _limit_axis(comparison: Comparison, over: Over) -> Axis:
    if comparison.scenario.job:
        raise InputError("--over: a [job] has no latency limit, only its deadline. Leave --over out.")
    if not comparison.has_tokens and over != "e2e_ms":
        raise InputError("--over: the measurements have no tokens, so only a whole request is timed. Use e2e-ms.")
    return plain_axis(comparison, f"slo.{over}")


def _span(low: float | None, high: float | None, usual: tuple[float, float]) -> tuple[float, float]:
    """An end that was given alone keeps the usual width."""
    for flag, value in (("--from", low), ("--to", high)):
        if value is not None and not 0 < value <= MOST_REQUESTS_PER_DAY:
            raise InputError(f"{flag} {value:g}: should be above 0 and at most {MOST_REQUESTS_PER_DAY:g}.")
    if low and high and low >= high:
        raise InputError(f"--from ({low:g}) is not below --to ({high:g}). Are they swapped?")
    width = usual[1] / usual[0]
    low = low or (usual[0] if not high or high > usual[0] else high / width)
    return low, high or (usual[1] if low < usual[1] else low * width)


def _cover_volumes(sweeper: Sweeper, low: float | None, high: float | None) -> tuple[float, float]:
    """By default, from three decades below the scenario's own to two above, but from no less than 100 a day."""
    decade = math.floor(math.log10(sweeper.axis.now or 1) + 1e-9)
    first = min(max(decade - 3, min(decade, 2)), 6)
    low, high = _span(low, high, (10.0**first, 10.0 ** (first + DECADES)))
    sweeper.cover(low, high, step=3.2, enough_replicas=8)
    return low, high


def _cover_limits(
    sweeper: Sweeper, comparison: Comparison, low: float | None, high: float | None
) -> tuple[float, float]:
    usual = getattr(DEFAULT_SLO, sweeper.axis.key.partition(".")[2])
    slowest = [result.served.e2e_ms.p95 for result in comparison.candidates if result.served.e2e_ms]
    centre = sweeper.axis.now or usual or rounded(min(slowest, default=10_000))
    limits = [centre if factor == 1 else rounded(centre * factor) for factor in _LIMIT_FACTORS]
    span = _span(low, high, (limits[0], limits[-1]))
    if low or high:
        limits = [span[0], *map(rounded, np.geomspace(*span, len(limits))[1:-1]), span[1]]
    sweeper.correct_rough_runs()
    sweeper.run_all(limits)
    return span


def _pockets(sweeper: Sweeper, raw: Sequence[Stretch], kept: Sequence[Stretch]) -> Iterator[Pocket]:
    for stretch in raw:
        around = next(each.winner for each in kept if each.low <= stretch.low < each.high)
        if stretch.winner is None or around is None or stretch.winner == around or stretch.width < MARGIN:
            continue
        values = np.geomspace(stretch.low, stretch.high, 9)[1:-1].tolist()
        saving = max(
            1 - sweeper.responses[stretch.winner].cost(at) / sweeper.responses[around].cost(at) for at in values
        )
        if saving >= _LEAST_SAVING:
            low, high = rounded(stretch.low), rounded(stretch.high)
            yield Pocket(low=low, high=high, winner=stretch.winner, around=around, saving=saving)


def _is_unsettled(pocket: Pocket, crossovers: Sequence[Crossover]) -> bool:
    zones = (each.unsettled for each in crossovers if each.unsettled)
    return any(low <= pocket.low and pocket.high <= high for low, high in zones)


def _curve(response: Response, low: float, high: float) -> CostCurve:
    """A latency limit can change the fleet abruptly, so along it only the simulated points are given."""

    def step(at: float) -> int | None:
        fleet = response.fleet(at)
        return min(fleet.replicas or 0, _STEPS_DRAWN) if fleet else None

    values = {run.at for run in response.runs if low <= run.at <= high}
    if response.axis.is_volume:
        decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)))
        marks = (float(f"{mark}e{decade}") for decade in decades for mark in _MARKS)
        values.update((low, high), (at for at in marks if low < at < high))
        values.update(side for sides in list(changes(step, sorted(values), precision=2e-3)) for side in sides)
    points = tuple(_point(response, at) for at in sorted(values))
    return CostCurve(name=response.name, colour=response.result.colour, points=points)


def _point(response: Response, at: float) -> CurvePoint:
    fleet, cost = response.fleet(at), response.cost(at)
    return CurvePoint(
        at=at,
        replicas=fleet.replicas if fleet else None,
        monthly_cost=fleet.bill.total if fleet and fleet.bill else None,
        unit_cost=cost if cost < math.inf else None,
        simulated=response.run_at(at) is not None,
    )


def _notices(sweeper: Sweeper, crossovers: Sequence[Crossover]) -> Iterator[Finding]:
    if any(crossover.confirmed is None for crossover in crossovers):
        yield Notice(
            "crossover_unconfirmed",
            "A crossover marked as an estimate could not be pinned down: the costs there are within sampling error of "
            "each other, or checking it would be slow. Run tco compare at the values that matter to you.",
        )
    if any(crossover.unsettled for crossover in crossovers):
        yield Notice(
            "crossover_unsettled",
            "Around a crossover the winner changes more than once: whole replicas make the costs take turns, or a "
            "fleet is so near its attainment target that random traffic decides its size. Treat the two as tied there.",
        )
    for name, response in sweeper.responses.items():
        if any(pool.candidate.fleet.replicas for pool in response.result.pools):
            yield Notice("fleet_held", f"{name}: Its fleet stays as stated. Remove fleet.replicas to have it resized.")
