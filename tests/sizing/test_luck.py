"""No verdict hangs on the seed, and a search includes its own special cases."""

import numpy as np
import pytest
from pytest import approx
from scipy.special import ndtri

from tco.report.sentences import sentence
from tco.scenario.targets import Slo
from tco.sim.failures import states_of
from tco.sizing.trials import SAMPLES
from tco.traffic.swings import rate_path
from tests.sizing.tasks import GPU, SLO, STEADY, pool, run, sized, workload

AN_HOUR = {"rate_rps": 40, "duration_s": 3000, "profile": "flat"}
RARE_AND_LONG = {"mtbf_hours": 1000, "repair_hours": 48}


@pytest.mark.parametrize("seed", range(4))
def test_a_lone_replica_that_is_down_too_often_fails_on_every_seed_and_a_spare_mends_it(seed):
    keys = {"traffic": {"rate_rps": 0.2}, "slo": SLO.model_copy(update={"attainment": 0.99}), "seed": seed}
    (alone,) = sized(pool(fleet={"failures": RARE_AND_LONG}), **keys).options
    assert alone.served.attainment == approx(1000 / 1048, abs=0.001)
    assert sentence(alone.failure).endswith("Raise fleet.spare")
    (spared,) = sized(pool(fleet={"failures": RARE_AND_LONG, "spare": 1}), **keys).options
    assert spared.passes
    assert spared.served.attainment == approx(1 - (48 / 1048) ** 2, abs=0.001)


def test_the_states_of_a_large_spot_fleet_keep_its_mean_size():
    states = states_of(pool(fleet={"replicas": 1000}, preemptions_per_hour=0.6, replacement_s=300))
    assert len(states) == 5
    assert sum(state.chance for state in states) == approx(1)
    assert sum(state.chance * state.pool.most_running for state in states) == approx(1000 * 6000 / 6300, rel=1e-4)


def test_a_short_outage_builds_no_more_backlog_than_it_has_time_for():
    spot = {"preemptions_per_hour": 0.05, "replacement_s": 300}
    traffic = {"rate_rps": 16, "duration_s": 36_000, **STEADY}
    harmed = run(GPU, {"replicas": 2}, pool_keys=spot, traffic=traffic, replications=1).served
    assert 0.985 < harmed.attainment < 0.995, "one replica cannot keep up, and one of the two is out 0.8% of the time"
    assert harmed.ttft_ms.mean < 0.008 * 300_000


@pytest.mark.parametrize("seed", range(3))
def test_slow_swings_reach_their_long_run_height_in_the_busy_hours_of_every_seed(seed):
    traffic = {"rate_rps": 1, "burstiness": {"sigma": 0.5, "tau_s": 7200}}
    demand = workload(traffic, seed=seed, replications=5).demand
    starts_s = (np.flatnonzero(demand.busy_hours)[:, None] * 3600 + np.arange(0, 3600, 30)).ravel()
    edges_s = np.column_stack((starts_s, starts_s + 30)).ravel()
    ratios = [rate_path(demand, each).between(edges_s)[::2] / demand.base.between(edges_s)[::2] for each in range(5)]
    assert np.quantile(ratios, 0.95) == approx(np.exp(0.5 * ndtri(0.95) - 0.5**2 / 2), rel=0.05)


def test_headroom_is_the_growth_that_the_fleet_bears():
    (found,) = sized(pool(fleet={"replicas": 7}), traffic=AN_HOUR, method="sampled").options

    def passes_at(times):
        return run(GPU, {"replicas": 7}, SAMPLES["sampled"][0], traffic=AN_HOUR | {"rate_rps": 40 * times}).passes

    assert found.headroom > 0.2
    assert passes_at(1 + found.headroom)
    assert not passes_at((1 + found.headroom) * 1.08)
    assert sized(pool(fleet={"replicas": 1}), traffic=AN_HOUR, method="sampled").options[0].headroom is None


def test_an_autoscaler_with_no_room_to_move_is_a_fixed_fleet():
    fleets = ({"autoscale": {"min": 5, "max": 5}}, {"replicas": 5})
    scaled, fixed = (sized(pool(fleet=each, unsure_by=1.4), traffic=AN_HOUR, method="sampled") for each in fleets)
    assert scaled.options[0].served == fixed.options[0].served
    assert scaled.options[0].passes
    assert scaled.cautious[0].failure == fixed.cautious[0].failure is not None


def test_a_lower_ceiling_that_is_said_to_save_does():
    traffic = {"rate_rps": 3, "duration_s": 21_600, "profile": "flat", "burstiness": "heavy"}

    def scaled(most, method):
        return sized(pool(fleet={"autoscale": {"max": most}}), traffic=traffic, method=method, replications=1)

    high = scaled(50, "sampled")
    (said,) = (each.values for each in high.notices if each.code == "lower_max_saves")
    (low,) = scaled(said["ceiling"], "quick").options
    assert low.passes
    assert low.pools[0].replica_hours == approx(high.options[0].pools[0].replica_hours * (1 - said["saving"]))


def test_an_autoscaler_starts_at_its_stated_size():
    def attainment(**start):
        policy = {"max": 8, "target_in_flight": 15, "cold_start_s": 600, **start}
        return run(GPU, {"autoscale": policy}, traffic=AN_HOUR | STEADY, replications=1).served.attainment

    assert attainment(initial=1) < 0.85 < 0.99 < attainment()


def test_a_short_period_is_not_repeated_from_an_autoscaler_s_least_size():
    scaled = pool(fleet={"autoscale": {"max": 30, "target_in_flight": 15, "cold_start_s": 600}})
    traffic = AN_HOUR | STEADY | {"duration_s": 600}
    stated, sampled = (sized(scaled, traffic=traffic, method=each).options[0] for each in ("stated", "quick"))

    assert sampled.served.attainment == approx(stated.served.attainment, abs=0.01)
    assert sampled.pools[0].replica_hours == approx(stated.pools[0].replica_hours, rel=0.02)


def test_exact_leaves_no_request_out_of_its_range_or_its_outage(monkeypatch):
    monkeypatch.setattr("tco.sim.period._Period.by_windows", None)
    monkeypatch.setattr("tco.sizing.trials.Trials.rougher", None)
    sizing = sized(
        pool(unsure_by=1.2), traffic={"rate_rps": 40, "duration_s": 7200}, slo=Slo(e2e_ms=9000), method="exact"
    )
    assert sizing.outage
    assert min(end[0].simulated_requests for end in (sizing.cautious, sizing.optimistic)) >= 0.99 * 2 * 40 * 7200
