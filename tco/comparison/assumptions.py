"""Every default that bears on the result, with the scenario key that would replace it."""

from collections.abc import Iterator, Sequence

from tco.comparison.results import Assumption, CandidateResult, PoolResult
from tco.comparison.study import DEFAULT_REQUESTS_PER_DAY, Study, states_volume
from tco.comparison.verdict import cost_name
from tco.scenario.fields import Section
from tco.traffic.trace import Trace
from tco.wording import limits, listed

Default = tuple[str, str]
"""A key, and what was assumed for it."""


def assumptions(study: Study, results: Sequence[CandidateResult]) -> tuple[Assumption, ...]:
    concerned: dict[Default, list[str]] = {}
    for result in results:
        for default in dict.fromkeys(_of_candidate(study, result)):
            concerned.setdefault(default, []).append(result.name)
    return (
        *(Assumption(*default) for default in (*_of_traffic(study), *_of_targets(study), *_of_site(study, results))),
        *(Assumption(key, text, tuple(names)) for (key, text), names in concerned.items()),
    )


def _unstated(section: Section, prefix: str, **texts: str) -> Iterator[Default]:
    """Each text may name its value as `{}`."""
    for key, text in texts.items():
        if key not in section.model_fields_set:
            yield f"{prefix}{key}", text.format(getattr(section, key))


def _of_traffic(study: Study) -> Iterator[Default]:
    stated, traffic = study.stated.traffic, study.scenario.traffic
    if not states_volume(study.stated):
        yield "traffic.requests_per_day", f"{DEFAULT_REQUESTS_PER_DAY:,.0f} requests a day"
    if study.has_tokens and not isinstance(study.log, Trace):
        for key, noun in (("input_tokens", "prompt"), ("output_tokens", "reply")):
            if getattr(stated, key) is None and getattr(traffic, key) > 1:
                yield f"traffic.{key}", f"every {noun} has {getattr(traffic, key):,.0f} tokens, a measured length"
    if study.has_tokens:
        yield from _unstated(stated, "traffic.", cached_prompt_share="no prompt is served from a prefix cache")
    if study.scenario.job:
        yield from _unstated(study.scenario.job, "job.", runs_per_month="the job runs once a month")
        yield "job", "rented replicas start at once, and are paid for only while the job runs"
        return
    if study.log is None:
        yield from _unstated(stated, "traffic.", profile="the {} weekly profile", duration_s="one week stands for all")
    if not isinstance(study.log, Trace):
        yield from _unstated(stated, "traffic.", burstiness="{} bursts")


def _of_targets(study: Study) -> Iterator[Default]:
    stated = study.stated
    if stated.job is None:
        if "slo" not in stated.model_fields_set:
            yield "slo", limits(study.scenario.slo)
        else:
            yield from _unstated(stated.slo, "slo.", attainment="{:.0%} of requests must meet the limits")
        if not stated.client.model_fields_set:
            yield "client", "no network delay, timeout or retries"
        else:
            yield from _unstated(
                stated.client, "client.", overhead_ms="no network delay", timeout_s="no timeout", retries="no retries"
            )
        if stated.client.retries:
            yield from _unstated(stated.client, "client.", backoff_s="{:g} s before the first retry")
    if not stated.quality.is_set:
        yield "quality", "no quality gate: every answer is good enough"
    yield from _unstated(stated, "", seed="random seed {}", replications="{} replications")


def _of_site(study: Study, results: Sequence[CandidateResult]) -> Iterator[Default]:
    pools = [pool for result in results for pool in result.pools]
    if any(pool.power for pool in pools):
        yield from _unstated(study.stated.site, "site.", pue="PUE 1: nothing for cooling")
    if any(pool.candidate.own for pool in pools):
        yield from _unstated(study.stated.site, "site.", electricity_per_kwh="no electricity price: energy is free")


def _of_candidate(study: Study, result: CandidateResult) -> Iterator[Default]:
    for pool in result.pools:
        if pool.candidate.api:
            yield from _unstated(pool.candidate.api, "api.", attainment="the API meets the SLO for every request")
        elif pool.usage:
            yield from _of_replicas(pool, is_job=study.scenario.job is not None)
            yield from _of_prices(pool, has_stated_rent=study.stated.named(pool.name).rent is not None)
    if result.left_out:
        yield ", ".join(result.left_out), f"left out, so zero: {listed([cost_name(key) for key in result.left_out])}"


def _of_replicas(pool: PoolResult, is_job: bool) -> Iterator[Default]:
    fleet, rent = pool.candidate.fleet, pool.candidate.rent
    yield from _unstated(fleet, "fleet.", spare="0 spares")
    if fleet.failures is None and not (rent and rent.preemptions_per_hour):
        yield "fleet.failures", "servers never fail"
    if fleet.max_in_flight is None and pool.usage and not is_job:
        cap = pool.usage.max_in_flight
        yield "fleet.max_in_flight", "no cap on the queue" if cap is None else f"at most {cap:,} requests a replica"
    if pool.curve and pool.curve.has_tokens and pool.candidate.max_context is None:
        yield "max_context", "no limit on a request's length but the KV cache"
    unstated = [key for key in ("max_batch", "kv_cache_tokens") if not pool.candidate.stated(key)]
    if pool.curve and (inferred := [key for key in unstated if not getattr(pool.curve, key)]):
        yield ", ".join(inferred), "batch and KV-cache limits as `tco inspect` shows them"
    if pool.curve and pool.curve.has_tokens and pool.curve.token_budget is None and pool.fit:
        yield "token_budget", f"up to {pool.fit.model.token_budget:,} tokens a step"
    if fleet.autoscale:
        yield from _unstated(
            fleet.autoscale,
            "fleet.autoscale.",
            min="never fewer than {} replica",
            cold_start_s="a replica takes {:g} s to start",
            interval_s="load is checked every {:g} s",
            scale_down_delay_s="it scales down after {:g} s",
        )
        if fleet.autoscale.target_in_flight is None and pool.usage and pool.usage.target_in_flight:
            target = f"{pool.usage.target_in_flight:.3g} requests a replica, the cheapest target that passes"
            yield "fleet.autoscale.target_in_flight", target


def _of_prices(pool: PoolResult, has_stated_rent: bool) -> Iterator[Default]:
    rent, own, power = pool.candidate.rent, pool.candidate.own, pool.candidate.power
    if rent and not has_stated_rent:
        yield "rent.hourly", "rented at the hourly_cost in the measurements"
    if rent and rent.reserved_hourly is not None and rent.reserved_replicas is None and pool.cost:
        yield "rent.reserved_replicas", f"{pool.cost.reserved_replicas:,} reserved, the cheapest split"
    if rent and rent.preemptions_per_hour:
        yield from _unstated(rent, "rent.", replacement_s="a pre-empted replica is back in {:g} s")
    if own:
        yield from _unstated(own, "own.", replicas_per_server="one replica a server")
    if own and own.price is not None:
        yield from _unstated(
            own, "own.", life_years="servers last {:g} years", residual="no resale value", cost_of_capital="no interest"
        )
    if own and own.sunk:
        yield from _unstated(own, "own.", servers_available="as many idle servers as it takes")
    if own and pool.power is None:
        yield "power", "no power figures: energy is not counted"
    if power and power.stated("idle_w", "loaded_w"):
        yield from _unstated(power, "power.", scope="the stated watts are at the wall")
