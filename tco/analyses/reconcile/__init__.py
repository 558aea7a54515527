"""The plan against what happened.

The planned traffic is turned into the observed one cause at a time, and the fleet is sized and priced after each: that
gives volume, lengths and cache. Efficiency is what the real fleet cost beyond them at the plan's prices, and price is
what the bill adds to that.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tco.analyses.reconcile.attainment import observed_attainment
from tco.analyses.reconcile.cloud_bill import CloudBill, MatchedBill
from tco.analyses.reconcile.prediction import predict
from tco.analyses.reconcile.results import CAUSES, Month, Prediction, Reconciliation
from tco.analyses.reconcile.traffic import SAME_WITHIN, Keys, Step, TrafficChange
from tco.comparison.planner import Planner
from tco.comparison.results import CandidateResult, Comparison
from tco.comparison.study import ScenarioError
from tco.cost.lines import Bill
from tco.curves.observations import Observations
from tco.errors import InputError
from tco.finding import Finding
from tco.scenario.candidate import Candidate
from tco.scenario.changes import stated, with_changes
from tco.scenario.model import Scenario
from tco.scenario.targets import QualityGate
from tco.sizing.task import Method
from tco.text import first_few
from tco.units import HOURS_PER_MONTH, SECONDS_PER_HOUR, SECONDS_PER_MONTH, SECONDS_PER_WEEK

BILLED_SHARE = 0.99
LIKELY_PRICE_FACTOR = 2.0
"""An assumption: a bill further than this from the plan's rates is more likely to be for something else."""
MOST_AUTOSCALED = 100_000


def reconcile(
    planner: Planner,
    comparison: Comparison,
    observed: Observations,
    bill: CloudBill | None = None,
    candidate: str | None = None,
) -> Reconciliation:
    """`candidate` is the one that ran. Left out, it is the plan's only fleet, or its winner."""
    plan, whole_s = _planned_fleet(comparison, candidate), observed.observed_s
    if bill and plan.candidate.own:
        raise ScenarioError(
            f"{plan.name!r} runs on servers that you own, which no cloud bill shows. Leave the bill out."
        )
    matched, observed = bill.cut(observed, comparison.scenario.currency) if bill else (None, observed)
    months = observed.observed_s / SECONDS_PER_MONTH
    planned = _planned_month(comparison, plan)
    change = TrafficChange(comparison, observed, planned.cached_prompt_share or 0.0, plan.has_prompts)
    steps, unsized = change.steps, _unsized(plan)
    lone = with_changes(_alone(comparison.scenario, plan.name), unsized)
    ceiling, traffic_now = _higher_ceiling(plan, planned, observed), steps[-1].after if steps else {}
    (needed,) = _fleets_for(planner, lone, ceiling, [traffic_now], "sampled")
    if needed.candidate.fleet != lone.candidates[0].fleet:
        unsized |= ceiling

    ran = _bill_at_plan_prices(needed if needed.usage else plan, lone.candidates[0], observed)
    rental = ran.category("rental")
    unbilled = ran.total - rental if matched else 0.0
    price_factor = matched.effective_cost / months / rental if matched and rental else 1.0
    actual_cost = matched.effective_cost / months + unbilled if matched else ran.total
    fleets = _fleets_for(planner, lone, ceiling, [keys for step in steps for keys in (step.before, step.after)])
    variance, unserved = _traffic_variance(steps, fleets, ran.total - planned.monthly_cost)
    variance["efficiency"] = ran.total - planned.monthly_cost - math.fsum(variance.values())
    variance["price"] = actual_cost - ran.total

    input_tokens, output_tokens = observed.mean_lengths
    actual = Month(
        monthly_cost=actual_cost,
        requests=float(observed.requests.sum()) / months,
        input_tokens=input_tokens if plan.has_prompts else None,
        output_tokens=output_tokens if plan.has_tokens else None,
        cached_prompt_share=observed.mean_cached_share,
        replica_hours=observed.replica_hours / months,
        attainment=observed_attainment(observed, comparison.scenario.slo.tiers[0]),
    )
    prediction = predict(planner, lone, change)
    findings = [*observed.findings, *unserved, *_doubts(observed, whole_s, planned, prediction)]
    if not 1 / LIKELY_PRICE_FACTOR <= price_factor <= LIKELY_PRICE_FACTOR:
        findings.append(Finding("bill_far_from_plan", factor=price_factor))
    if candidate is None and sum(not each.candidate.api for each in comparison.candidates) > 1:
        findings.insert(0, Finding("candidate_assumed", name=plan.name))
    return Reconciliation(
        comparison=comparison,
        candidate=plan.name,
        observed=observed,
        bill=matched,
        planned=planned,
        actual=actual,
        at_plan_prices=ran.total,
        unbilled=unbilled,
        variance={cause: variance.get(cause, 0.0) for cause in CAUSES},
        prediction=prediction,
        needed=needed,
        updated=with_changes(
            comparison.stated, unsized | _of_traffic(traffic_now) | _billed_rates(plan, matched, price_factor)
        ),
        findings=tuple(findings),
    )


def reconcilable(comparison: Comparison) -> list[str]:
    """The candidates that observations can be of."""
    return [result.name for result in _fleets(comparison)]


def _fleets(comparison: Comparison) -> list[CandidateResult]:
    return [result for result in comparison.ranked if result.candidate.measurements]


def _planned_fleet(comparison: Comparison, name: str | None) -> CandidateResult:
    if len(comparison.workloads) > 1:
        raise ScenarioError(
            "has several workloads, and a server's metrics cannot tell them apart. Reconcile a copy of the plan that "
            "has their traffic together, as one [traffic]."
        )
    if comparison.scenario.job:
        raise ScenarioError("a [job] has no traffic to set beside observations. Reconcile a plan for online traffic.")
    fleets = {result.name: result for result in _fleets(comparison)}
    if not fleets:
        raise ScenarioError("has no fleet of one kind of replica, which observations describe. Add the one that ran.")
    if name not in fleets and any(each.name == name for each in comparison.candidates):
        raise ScenarioError(
            f"{name!r} is a hosted API or a hybrid, and an observation table shows one kind of replica, not what went "
            "elsewhere. To reconcile one pool, give it a plan with its own part of the traffic."
        )
    name = name or (next(iter(fleets)) if len(fleets) == 1 else comparison.recommended)
    if name not in fleets:
        names = first_few(list(fleets), 20, repr)
        raise InputError(f"Which fleet ran? Choose it with --candidate, from those with measurements: {names}.")
    if (plan := fleets[name]).usage is None:
        raise ScenarioError(f"no fleet of {name!r} meets the SLO, so there is no plan. State fleet.replicas for it.")
    if plan.bill is None:
        raise ScenarioError(f"{name!r} has no price, so there is no planned cost. Add its rent or own.")
    return plan


def _planned_month(comparison: Comparison, plan: CandidateResult) -> Month:
    assert plan.bill and plan.usage, "a planned fleet is sized and priced"
    demand, served = comparison.demand, plan.served
    return Month(
        monthly_cost=plan.bill.total,
        requests=served.offered,
        input_tokens=demand.mean_input_tokens if plan.has_prompts else None,
        output_tokens=demand.mean_output_tokens if plan.has_tokens else None,
        cached_prompt_share=plan.cache_hit_share if demand.has_structure else demand.traffic.cached_prompt_share,
        replica_hours=plan.usage.pools[0].replica_hours,
        attainment=(served.attainment, served.attainment),
    )


def _alone(scenario: Scenario, name: str) -> Scenario:
    return scenario.model_copy(update={"candidates": (scenario.named(name),), "quality": QualityGate(), "ranges": {}})


def _unsized(plan: CandidateResult) -> dict[str, Any]:
    """The keys that leave the fleet's size to be found. A reserved base is not chosen again in hindsight."""
    own, rent = f"candidate.{plan.name}", plan.candidate.rent
    is_reserved = rent and rent.reserved_hourly is not None
    base = {f"{own}.rent.reserved_replicas": plan.pools[0].reserved_replicas} if is_reserved else {}
    return {f"{own}.fleet.replicas": None, **base}


def _higher_ceiling(plan: CandidateResult, planned: Month, observed: Observations) -> dict[str, Any]:
    """An autoscaler's, in step with the work or with what ran. Empty when neither calls for one."""
    if (autoscale := plan.candidate.fleet.autoscale) is None:
        return {}
    lengths = zip(observed.mean_lengths, (planned.input_tokens, planned.output_tokens), strict=True)
    longer = max((seen / meant for seen, meant in lengths if meant), default=1.0)
    growth = observed.requests.sum() / observed.observed_s * SECONDS_PER_MONTH / planned.requests * longer
    most = min(
        max(round(autoscale.max * growth), round(observed.replicas.max()) - plan.spare_replicas), MOST_AUTOSCALED
    )
    own = f"candidate.{plan.name}.fleet.autoscale"
    initial = autoscale.initial and autoscale.initial * most // autoscale.max
    return {f"{own}.max": most, f"{own}.initial": initial} if most > autoscale.max else {}


def _fleets_for(
    planner: Planner, lone: Scenario, ceiling: dict[str, Any], traffics: Sequence[Keys], method: Method = "quick"
) -> list[CandidateResult]:
    """A ceiling is raised only where the plan's fails, since an autoscaler that overshoots costs more without it."""
    name, scenarios = lone.candidates[0].name, [with_changes(lone, _of_traffic(keys)) for keys in traffics]
    fleets = [each[name] for each in planner.fleets(scenarios, method)]
    failed = [at for at, fleet in enumerate(fleets) if ceiling and fleet.status == "fails_slo"]
    raised = planner.fleets([with_changes(scenarios[at], ceiling) for at in failed], method)
    for at, each in zip(failed, raised, strict=True):
        fleets[at] = each[name]
    return fleets


def _of_traffic(keys: Keys) -> dict[str, Any]:
    return {f"traffic.{key}": value for key, value in keys.items()}


def _traffic_variance(
    steps: Sequence[Step], fleets: Sequence[CandidateResult], whole: float
) -> tuple[dict[str, float], list[Finding]]:
    """`fleets` are from before and after each step. A cause after which none passes takes the rest of `whole`."""
    variance: dict[str, float] = {}
    for step, before, after in zip(steps, fleets[::2], fleets[1::2], strict=True):
        if not (before.bill and after.bill) or before.status != after.status == "fails_slo":
            variance[step.cause] = whole - math.fsum(variance.values())
            return variance, [Finding("variance_not_split", cause=step.cause)]
        variance[step.cause] = after.bill.total - before.bill.total
    return variance, []


def _bill_at_plan_prices(like: CandidateResult, prices: Candidate, observed: Observations) -> Bill:
    """Of the observed replica-hours, with the energy of `like`. A moment's overlap of two replicas buys no server."""
    pool, hours_at_size = like.pools[0], Counter[int]()
    assert pool.usage, "only a sized fleet has usage"
    replicas = np.maximum(observed.replicas.round(), 1) if pool.candidate.own else observed.replicas
    for mean, hours in zip(replicas, observed.duration_s / observed.observed_s * HOURS_PER_MONTH, strict=True):
        fewer, part = int(mean), mean % 1
        hours_at_size.update({fewer: hours * (1 - part), fewer + 1: hours * part})
    sizes = tuple(sorted((size, float(hours)) for size, hours in hours_at_size.items() if hours > 0))
    bill = pool.using(replace(pool.usage, replicas=sizes[-1][0], spare_replicas=0, hours_at_size=sizes), prices).bill
    assert bill, "a planned fleet has a price"
    return bill


def _billed_rates(plan: CandidateResult, matched: MatchedBill | None, factor: float) -> dict[str, Any]:
    """The plan's rates, each moved by as much as the bill moved their total, in place of any list's."""
    if not (matched and (rent := plan.candidate.rent)) or abs(factor - 1) <= SAME_WITHIN:
        return {}
    rates = {
        key: float(f"{max(getattr(rent, key) * factor, 0):.4g}")
        for key in ("hourly", "reserved_hourly", "extras_per_month")
        if getattr(rent, key)
    }
    own, table = f"candidate.{plan.name}", stated(rent) | rates
    source = {f"{own}.price_source": matched.path.name, f"{own}.priced_on": None}
    return {f"{own}.rent.{key}": value for key, value in table.items()} | source


def _doubts(observed: Observations, whole_s: float, planned: Month, prediction: Prediction) -> Iterator[Finding]:
    if observed.observed_s < BILLED_SHARE * whole_s:
        yield Finding("bill_covers_part", share=observed.observed_s / whole_s)
    if observed.observed_s < BILLED_SHARE * SECONDS_PER_WEEK:
        yield Finding("short_observation", hours=observed.observed_s / SECONDS_PER_HOUR)
    if prediction.fit_holds is False:
        worst = max(
            (each for each in prediction.latencies if each.holds is False), key=lambda each: abs(each.error or 0)
        )
        yield Finding(
            "fit_does_not_hold", metric=worst.metric, observed_ms=worst.observed_ms, predicted_ms=worst.predicted_ms
        )
    if planned.cached_prompt_share and observed.mean_cached_share is None:
        yield Finding("cache_not_observed", share=planned.cached_prompt_share)
