"""Every default that bears on the result, with the scenario key that would replace it."""

from collections.abc import Iterator, Sequence

from tco.comparison.results import Assumption, CandidateResult, PoolResult
from tco.comparison.study import DEFAULT_REQUESTS_PER_DAY, Study
from tco.scenario.fields import Section
from tco.scenario.model import Scenario
from tco.scenario.targets import Slo
from tco.scenario.workload import WorkloadSection
from tco.traffic.demand import Demand
from tco.traffic.trace import Trace

Default = tuple[str, object]
"""A key, and what was assumed for it."""
_AUTOSCALE = ("min", "initial", "cold_start_s", "interval_s", "scale_down_delay_s")


def assumptions(study: Study, results: Sequence[CandidateResult]) -> tuple[Assumption, ...]:
    concerned: dict[Default, list[str]] = {}
    for result in results:
        for default in dict.fromkeys(_of_candidate(study, result)):
            concerned.setdefault(default, []).append(result.name)
    by_workload: dict[Default, list[str]] = {}
    for stated, workload in zip(study.stated.every_workload, study.workloads, strict=True):
        for default in (*_of_traffic(study, stated, workload.demand), *_of_targets(stated, workload.slo)):
            by_workload.setdefault(default, []).append(workload.name)
    return (
        *(
            Assumption(key, value, workloads=() if len(names) == len(study.workloads) else tuple(names))
            for (key, value), names in by_workload.items()
        ),
        *(Assumption(*default) for default in (*_of_the_run(study.stated), *_of_site(study, results))),
        *(Assumption(key, value, tuple(names)) for (key, value), names in concerned.items()),
    )


def _unstated(section: Section, prefix: str, *keys: str) -> Iterator[Default]:
    return ((f"{prefix}{key}", getattr(section, key)) for key in keys if key not in section.model_fields_set)


def _of_traffic(study: Study, stated: WorkloadSection, demand: Demand) -> Iterator[Default]:
    traffic, log = demand.traffic, demand.log
    if not stated.states_volume:
        yield "traffic.requests_per_day", DEFAULT_REQUESTS_PER_DAY
    if study.has_prompts and not isinstance(log, Trace):
        for key in ("input_tokens", "output_tokens"):
            if getattr(stated.traffic, key) is None and getattr(log, key, None) is None and getattr(traffic, key) > 1:
                yield f"traffic.{key}", getattr(traffic, key)
    if study.has_tokens and not (demand.has_structure or traffic.cached_prompt_share):
        yield from _unstated(stated.traffic, "traffic.", "cached_prompt_share")
    if stated.job:
        yield from _unstated(stated.job, "job.", "runs_per_month")
        yield from _unstated(stated.job, "job.", "start_hour") if len(study.workloads) > 1 else [("job", None)]
        return
    if log is None:
        yield from _unstated(stated.traffic, "traffic.", "profile")
        yield from _unstated(traffic, "traffic.", "duration_s")
    if not isinstance(log, Trace):
        yield from _unstated(stated.traffic, "traffic.", "burstiness")


def _of_targets(stated: WorkloadSection, slo: Slo) -> Iterator[Default]:
    if stated.job:
        return
    yield from _unstated(stated.slo, "slo.", "attainment") if "slo" in stated.model_fields_set else [("slo", slo)]
    if stated.client.model_fields_set:
        yield from _unstated(stated.client, "client.", "overhead_ms", "timeout_s", "retries")
    else:
        yield "client", None
    if stated.client.retries:
        yield from _unstated(stated.client, "client.", "backoff_s")


def _of_the_run(stated: Scenario) -> Iterator[Default]:
    if not stated.quality.is_set:
        yield "quality", None
    yield from _unstated(stated, "", "seed", "replications")


def _of_site(study: Study, results: Sequence[CandidateResult]) -> Iterator[Default]:
    pools = [pool for result in results for pool in result.pools]
    if any(pool.power for pool in pools):
        yield from _unstated(study.stated.site, "site.", "pue")
    if any(pool.candidate.own for pool in pools):
        yield from _unstated(study.stated.site, "site.", "electricity_per_kwh")


def _of_candidate(study: Study, result: CandidateResult) -> Iterator[Default]:
    for pool in result.pools:
        if pool.candidate.api:
            yield from _unstated(pool.candidate.api, "api.", "attainment")
            if pool.repeated_share and pool.candidate.api.cached_share is None:
                yield "api.cached_share", pool.repeated_share
            if pool.api_cached_share and pool.candidate.api.cached_input_per_m is None:
                yield "api.cached_input_per_m", None
        elif pool.usage:
            yield from _of_replicas(pool, is_job=study.scenario.job is not None)
            if study.has_structure:
                yield from _unstated(pool.candidate.fleet, "fleet.", "routing")
            yield from _of_prices(pool, has_stated_rent=study.stated.named(pool.name).rent is not None)
    if result.left_out:
        yield "left_out", result.left_out


def _of_replicas(pool: PoolResult, is_job: bool) -> Iterator[Default]:
    fleet, rent = pool.candidate.fleet, pool.candidate.rent
    if fleet.spare or "spare" not in fleet.model_fields_set:
        yield "fleet.spare", bool(fleet.spare)
    if fleet.failures is None and not (rent and rent.preemptions_per_hour):
        yield "fleet.failures", None
    if fleet.max_in_flight is None and pool.usage and not is_job:
        yield "fleet.max_in_flight", pool.usage.max_in_flight
    if pool.curve and pool.curve.has_tokens and pool.candidate.max_context is None:
        yield "max_context", None
    unstated = [key for key in ("max_batch", "kv_cache_tokens") if not pool.candidate.stated(key)]
    if pool.curve and (inferred := tuple(key for key in unstated if not getattr(pool.curve, key))):
        yield "inferred", inferred
    if pool.curve and pool.curve.has_tokens and pool.curve.token_budget is None and pool.fit:
        yield "token_budget", pool.fit.model.token_budget
    if autoscale := fleet.autoscale:
        yield from _unstated(autoscale, "fleet.autoscale.", *_AUTOSCALE)
        if autoscale.target_in_flight is None and pool.usage and pool.usage.target_in_flight:
            yield "fleet.autoscale.target_in_flight", pool.usage.target_in_flight


def _of_prices(pool: PoolResult, has_stated_rent: bool) -> Iterator[Default]:
    rent, own, power = pool.candidate.rent, pool.candidate.own, pool.candidate.power
    if rent and not (has_stated_rent or rent.instance):
        yield "rent.hourly", None
    if rent and rent.reserved_hourly is not None and rent.reserved_replicas is None:
        yield "rent.reserved_replicas", pool.reserved_replicas
    if rent and rent.preemptions_per_hour:
        yield from _unstated(rent, "rent.", "replacement_s")
    if own:
        yield from _unstated(own, "own.", "replicas_per_server")
    if own and own.price is not None:
        yield from _unstated(own, "own.", "life_years", "residual", "cost_of_capital")
    if own and own.sunk:
        yield from _unstated(own, "own.", "servers_available")
    if own and pool.power is None:
        yield "power", None
    if power and power.stated("idle_w", "loaded_w"):
        yield from _unstated(power, "power.", "scope")
