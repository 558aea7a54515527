"""One candidate, from its sizing to its result: size first, then price, then gate."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from tco.comparison import advice, gate
from tco.comparison.costing import PricedFleet, cheapest_fleet
from tco.comparison.doubts import doubtful_fleet, pool_notices
from tco.comparison.power import power_draw
from tco.comparison.pricing import Tariff, peak_cost, spare_cost
from tco.comparison.results import CandidateResult, Energy, PoolResult, Range, Requests, Status
from tco.comparison.study import Study, Subject
from tco.comparison.waterfall import steps_to_real_cost
from tco.curves.model_names import model_family
from tco.finding import Finding
from tco.scenario.candidate import Candidate
from tco.sim.fit import Fit
from tco.sizing.pooling import Sized
from tco.sizing.usage import Served, Sizing
from tco.traffic.demand import Demand
from tco.units import SECONDS_PER_HOUR


@dataclass(frozen=True, kw_only=True, eq=False)
class Appraiser:
    study: Study
    demand: Demand
    fits: Mapping[str, Fit]
    bar: gate.Bar | None

    def appraise(self, candidate: Candidate, colour: int, sized: Sized) -> CandidateResult:
        subjects, sizing = self.study.pools_of(candidate), sized.sizing
        tariffs, power_notices = zip(*map(self._tariff, subjects), strict=True)
        fleet = cheapest_fleet(candidate, tariffs, sizing.options)
        served = _served(fleet, sizing)
        pools = self._pools(subjects, tariffs, fleet)
        status, reason = self._status(candidate, subjects, sizing, fleet)
        is_useful = status != "fails_quality"
        notices = [
            notice.of_pool(pool.name) if candidate.hybrid else notice
            for pool, about_power in zip(pools, power_notices, strict=True)
            for notice in (*pool_notices(pool, self.bar, None if candidate.hybrid else self.demand), *about_power)
        ]
        result = CandidateResult(
            name=candidate.name,
            colour=colour,
            candidate=candidate,
            model=candidate.model or _models(subjects),
            status=status,
            reason=reason,
            pools=pools,
            sizing=sizing,
            usage=fleet.usage if fleet else None,
            served=served,
            requests=whole_requests(served, is_useful),
            useful_input_tokens=served.on_time_input_tokens if is_useful and self.study.has_tokens else 0.0,
            useful_output_tokens=served.on_time_output_tokens if is_useful and self.study.has_tokens else 0.0,
            peak=peak_cost(tariffs[0], subjects[0].curve) if subjects[0].curve and not candidate.hybrid else None,
            caveats=_distinct([candidate.caveats, *map(_caveats, subjects)]),
            notices=tuple(dict.fromkeys((*notices, *sizing.notices))),
        )
        if fleet is None:
            return result
        result = self._with_fleet(result, tariffs, fleet)
        return replace(result, steps=steps_to_real_cost(result, self.demand, self.study.has_tokens, sized.pooled_rps))

    def _with_fleet(self, result: CandidateResult, tariffs: Sequence[Tariff], fleet: PricedFleet) -> CandidateResult:
        sizing, has_tokens, is_useful = result.sizing, self.study.has_tokens, result.status != "fails_quality"
        ends = [cheapest_fleet(result.candidate, tariffs, end) for end in (sizing.optimistic, sizing.cautious)]
        fleets = [fleet, *filter(None, ends)]
        per_m_tokens = _range(fleets, lambda each: each.per_m_tokens) if is_useful and has_tokens else None
        per_1k_requests = _range(fleets, lambda each: each.per_1k_requests) if is_useful else None
        energy = _total_energy(result.pools)
        has_spares = not result.candidate.hybrid and not result.candidate.api
        return replace(
            result,
            replicas=fleet.replicas,
            replicas_range=(min(each.replicas for each in fleets), max(each.replicas for each in fleets)),
            spare_replicas=sum(pool.spare_replicas for pool in fleet.usage.pools),
            replica_hours=math.fsum(cost.replica_hours for cost in fleet.costs),
            utilisation=utilisation(fleet, is_useful, self.demand.mean_output_tokens),
            bill=fleet.bill,
            monthly_total=_range(fleets, lambda each: each.bill.total if each.bill else None),
            fully_loaded=fleet.fully_loaded,
            spare_cost=spare_cost(tariffs[0], fleet.usage.pools[0]) if has_spares else None,
            cost_per_m_useful_tokens=per_m_tokens,
            cost_per_1k_useful_requests=per_1k_requests,
            unit_cost=per_m_tokens if has_tokens else per_1k_requests,
            energy=energy,
            joules_per_useful_token=energy.joules / result.useful_output_tokens
            if energy and result.useful_output_tokens
            else None,
            left_out=_left_out(fleet),
            notices=(*result.notices, *doubtful_fleet(fleet, *ends)),
        )

    def _tariff(self, subject: Subject) -> tuple[Tariff, list[Finding]]:
        candidate, curve, scenario = subject.candidate, subject.curve, self.study.scenario
        power, notices = power_draw(candidate, curve, self.fits[candidate.name]) if curve else (None, [])
        return Tariff(candidate, power, scenario.site, scenario.traffic.cached_prompt_share), notices

    def _pools(
        self, subjects: Sequence[Subject], tariffs: Sequence[Tariff], fleet: PricedFleet | None
    ) -> tuple[PoolResult, ...]:
        routed = sum(pool.requests for pool in fleet.usage.pools) if fleet else 0.0
        total = fleet.bill.total if fleet and fleet.bill else 0.0
        pools = []
        for index, subject in enumerate(subjects):
            usage, cost = (fleet.usage.pools[index], fleet.costs[index]) if fleet else (None, None)
            pools.append(
                PoolResult(
                    name=subject.candidate.name,
                    candidate=subject.candidate,
                    curve=subject.curve,
                    fit=self.fits.get(subject.candidate.name),
                    score=subject.score,
                    power=tariffs[index].power,
                    usage=replace(usage, name=subject.candidate.name) if usage else None,
                    cost=cost,
                    traffic_share=usage.requests / routed if usage and routed else None,
                    cost_share=cost.bill.total / total if cost and cost.bill and total else None,
                )
            )
        return tuple(pools)

    def _status(
        self, candidate: Candidate, subjects: Sequence[Subject], sizing: Sizing, fleet: PricedFleet | None
    ) -> tuple[Status, str | None]:
        def about(subject: Subject, clause: str) -> str:
            return f"has a pool, {subject.candidate.name}, that {clause}" if candidate.hybrid else clause

        judged_whole = self.study.subjects[candidate.name]
        if candidate.hybrid and judged_whole.score and (failure := gate.failure(self.bar, judged_whole.score)):
            return "fails_quality", failure
        for subject in subjects:
            if failure := gate.failure(self.bar, subject.score):
                return "fails_quality", about(subject, failure)
        if sizing.unreachable:
            return "fails_slo", sizing.unreachable.reason
        if fleet and fleet.usage.failure:
            return "fails_slo", fleet.usage.failure
        for subject in subjects:
            if not subject.candidate.has_price:
                return "unpriced", about(subject, f"has no price{advice.PRICE.format(name=subject.candidate.name)}")
        return "ok", None


def whole_requests(served: Served, is_useful: bool) -> Requests:
    """Each outcome is rounded, and the largest takes up the difference from the rounded total."""
    counts = [round(count) for count in (served.on_time, served.late, served.rejected, served.timed_out, served.lost)]
    offered = round(served.offered)
    for index in sorted(range(len(counts)), key=counts.__getitem__, reverse=True):
        counts[index] = max(counts[index] + offered - sum(counts), 0)
    on_time, late, rejected, timed_out, lost = counts
    below_quality = 0 if is_useful else on_time
    return Requests(
        offered=offered,
        useful=on_time - below_quality,
        late=late + below_quality,
        rejected=rejected,
        timed_out=timed_out,
        lost=lost,
        retries=round(served.retries),
        below_quality=below_quality,
    )


def _served(fleet: PricedFleet | None, sizing: Sizing) -> Served:
    if fleet:
        return fleet.usage.served
    assert sizing.unreachable, "a sizing holds a fleet, or the reason why there is none"
    return sizing.unreachable.served


def _range(fleets: Sequence[PricedFleet], figure: Callable[[PricedFleet], float | None]) -> Range | None:
    """The first fleet is the best estimate."""
    value, *ends = map(figure, fleets)
    if value is None:
        return None
    known = [value, *(end for end in ends if end is not None)]
    return Range(value, min(known), max(known))


def utilisation(fleet: PricedFleet, is_useful: bool, mean_output_tokens: float) -> float | None:
    """Useful tokens over what the paid hours would give flat out. An API's part of the tokens is left out."""
    possible_tokens = hosted_tokens = 0.0
    for usage, cost in zip(fleet.usage.pools, fleet.costs, strict=True):
        if usage.flat_out_rps:
            tokens_each = usage.output_tokens / usage.requests if usage.requests else mean_output_tokens
            possible_tokens += cost.replica_hours * SECONDS_PER_HOUR * usage.flat_out_rps * tokens_each
            hosted_tokens += usage.output_tokens
    if not possible_tokens:
        return None
    if not is_useful or not hosted_tokens:
        return 0.0
    hosted_share = hosted_tokens / sum(usage.output_tokens for usage in fleet.usage.pools)
    return fleet.usage.served.on_time_output_tokens * hosted_share / possible_tokens


def _total_energy(pools: Sequence[PoolResult]) -> Energy | None:
    """Of the pools that have replicas. None unless each of them has its power."""
    each = [pool.cost.energy if pool.cost else None for pool in pools if pool.curve]
    energies = [energy for energy in each if energy]
    if len(energies) < len(each) or not energies:
        return None
    if len(energies) == 1:
        return energies[0]
    one, other = energies
    return Energy(
        kwh=one.kwh + other.kwh,
        peak_kw=one.peak_kw + other.peak_kw,
        co2_kg=None if one.co2_kg is None or other.co2_kg is None else one.co2_kg + other.co2_kg,
        is_estimate=one.is_estimate or other.is_estimate,
        hourly_kw=None if one.hourly_kw is None or other.hourly_kw is None else one.hourly_kw + other.hourly_kw,
    )


def _left_out(fleet: PricedFleet) -> tuple[str, ...]:
    """A hybrid's operations count as given when it or either pool gives them."""
    keys = _distinct(key for cost in fleet.costs for key in cost.left_out)
    operations = "operations_per_month"
    if fleet.candidate.stated(operations) or any(operations not in cost.left_out for cost in fleet.costs):
        return tuple(key for key in keys if key != operations)
    return keys


def _models(subjects: Sequence[Subject]) -> str | None:
    names = _distinct(each.curve.model if each.curve else each.candidate.model for each in subjects)
    return " + ".join({model_family(name): name for name in names}.values()) or None


def _caveats(subject: Subject) -> str | None:
    return subject.curve.caveats if subject.curve else subject.candidate.caveats


def _distinct(texts: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, texts)))
