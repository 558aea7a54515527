"""The answer as one finding, and the findings that must go with it."""

from collections.abc import Iterator, Mapping, Sequence

from tco.comparison.chargeback import Charge, cost_per_user
from tco.comparison.results import CandidateResult, Ranking, Tipping
from tco.finding import Finding
from tco.sim.workload import Workload

Results = Mapping[str, CandidateResult]


def verdict(results: Results, rankings: Sequence[Ranking]) -> Finding:
    if len(rankings) == 1:
        return _outcome([results[name] for name in rankings[0].names], rankings[0])
    outcomes = []
    for ranking in rankings:
        lacks_prices = any(results[name].status == "unpriced" for name in ranking.names)
        outcomes.append((ranking, results[ranking.winner] if ranking.winner else None, lacks_prices))
    return Finding("ranked_apart", outcomes=tuple(outcomes))


def _outcome(ranked: Sequence[CandidateResult], ranking: Ranking) -> Finding:
    if ranking.winner:
        passing = len(_with_status(ranked, "ok", "unpriced"))
        return Finding("winner", result=ranked[0], rivals=len(ranked) - 1, passing=passing, too_close=ranking.too_close)
    if unpriced := _with_status(ranked, "unpriced"):
        return Finding("no_prices", passing=unpriced)
    if too_slow := _with_status(ranked, "fails_slo"):
        short_of_power = (each for each in too_slow if each.fails_for_max_kw and not each.fits_site)
        nearest = min(short_of_power, key=lambda each: each.site_kw, default=too_slow[0])
        return Finding("none_passes", nearest=nearest.name, reason=nearest.reason, has_rivals=len(ranked) > 1)
    return Finding("none_passes_gate")


def about_the_winner(ranked: Sequence[CandidateResult], ranking: Ranking, tipping: Tipping | None) -> Iterator[Finding]:
    if ranking.winner is None:
        return
    winner = ranked[0]
    close = [each for each in ranked if each.name in ranking.too_close]
    if in_step := tuple(each.name for each in close if _is_dearer_at_both_ends(each, winner)):
        yield Finding("errors_in_step", winner=winner.name, others=in_step)
    if uneven := unevenly_left_out(ranked):
        yield Finding("provisional_costs", left_out=uneven)
    elif "energy" in winner.left_out:
        yield Finding("provisional_energy", name=winner.name)
    if unpriced := _with_status(ranked, "unpriced"):
        yield Finding("not_ranked", names=tuple(each.name for each in unpriced))
    if any(pool.is_sunk for pool in winner.pools):
        loaded = winner.fully_loaded
        yield Finding("marginal_cost", name=winner.name, fully_loaded=loaded and loaded.total, currency=winner.currency)
    for pool in winner.pools:
        if api := pool.candidate.api:
            yield Finding("api_assumed", name=pool.name, attainment=api.attainment)
    if tipping:
        yield Finding("tipping_price", tipping=tipping, currency=winner.currency)


def about_sharing(
    ranked: Sequence[CandidateResult], charged: Mapping[str, Sequence[Charge]], workloads: Sequence[Workload]
) -> Iterator[Finding]:
    """What a user costs on the winner, and what sharing saves and takes on the best candidate that has a fleet."""
    winner = ranked[0]
    if (cost := cost_per_user(charged[winner.name], workloads)) is not None:
        yield Finding("per_user", name=winner.name, cost=cost, currency=winner.currency)
    fleet = next((each for each in _with_status(ranked, "ok") if not each.candidate.api), None)
    if fleet is None:
        return
    apart = [each.alone_monthly_cost for each in charged[fleet.name]]
    if fleet.bill and len(apart) > 1 and None not in apart:
        yield Finding(
            "sharing_saves",
            name=fleet.name,
            shared=fleet.bill.total,
            apart=sum(filter(None, apart)),
            is_stated=any(pool.candidate.fleet.replicas for pool in fleet.pools),
            currency=fleet.currency,
        )
    for job, (cap, hours) in fleet.backfill_caps.items():
        yield Finding("backfill_cap", name=fleet.name, job=job, cap=cap, hours=hours)


def about_the_run(results: Results, is_cautious: bool, sizes_fleets: bool) -> Iterator[Finding]:
    in_the_running = (each for each in results.values() if not (each.quality_failure or each.is_screened_out))
    if poor := tuple(each.name for each in in_the_running if each.has_poor_fit):
        yield Finding("rough_fits", names=poor)
    if is_cautious:
        yield Finding("cautious_plan", sizes_fleets=sizes_fleets)


def unevenly_left_out(ranked: Sequence[CandidateResult]) -> tuple[tuple[str, tuple[str, ...]], ...]:
    """By candidate, the costs that it leaves out while others carry them, in a line of their own or in a rate."""
    priced = _with_status(ranked, "ok")
    uneven = (
        (result.name, tuple(key for key in result.left_out if any(_carries(other, key) for other in priced)))
        for result in priced
    )
    return tuple((name, keys) for name, keys in uneven if keys)


def _with_status(ranked: Sequence[CandidateResult], *statuses: str) -> tuple[CandidateResult, ...]:
    return tuple(result for result in ranked if result.status in statuses)


def _carries(result: CandidateResult, key: str) -> bool:
    """A rental's rate holds what an owner pays for apart. Extras and licences count only where they can arise."""
    if key.startswith("rent.") and not any(pool.candidate.rent for pool in result.pools):
        return False
    return key not in result.left_out and not (key == "software_per_month" and result.candidate.api)


def _is_dearer_at_both_ends(result: CandidateResult, winner: CandidateResult) -> bool:
    """On the same measurements, the two ranges come from the same pair of models."""
    cost, best = result.unit_cost, winner.unit_cost
    is_twin = len(result.pools) == len(winner.pools) == 1 and result.pools[0].shares_measurements(winner.pools[0])
    return bool(is_twin and cost and best and cost.low > best.low and cost.high > best.high)
