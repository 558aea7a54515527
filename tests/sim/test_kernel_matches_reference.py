"""Hypothesis picks the features and a seed. The numbers come from the seed, so that no two times tie by accident."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from tco.scenario.fleet import Autoscale
from tco.scenario.targets import Client, Slo
from tco.sim.engine import Engine
from tco.sim.fleet import FleetLife, Scaling
from tco.sim.model import ReplicaModel
from tco.sim.outages import Hazard, draw_downtimes
from tco.sim.service import Service
from tco.sim.tally import Bins
from tco.traffic.arrivals import RequestBatch
from tests.sim.reference import ReferenceEngine

REQUESTS = 80
END_S = 400.0
FEATURES = ("kv", "context", "cap", "timeout", "retries", "prefix", "failures", "autoscale", "together")


def random_service(rng, features):
    def rising(counts, most_s):
        return tuple(zip(counts, np.cumsum(rng.uniform(0.1, 1, len(counts)) * most_s).tolist(), strict=True))

    model = ReplicaModel(
        max_batch=int(rng.integers(1, 12)),
        kv_cache_tokens=int(rng.integers(150, 900)) if "kv" in features else None,
        token_budget=int(rng.integers(20, 400)),
        decode_s=rising((1, 3, 8), 0.02),
        tokens_s=rising((0, 50, 300), 0.03),
        mixed_s=rising((0, 6), 0.01),
        context_s=rng.uniform(0, 4e-5),
        mixed_context_s=rng.uniform(0, 2e-5),
        attention_s=rng.uniform(0, 1e-6),
        delay_s=rng.uniform(0, 0.05),
        delay_per_token_s=rng.uniform(0, 1e-4),
        lag_steps=rng.uniform(0, 2),
    )
    client = Client(
        overhead_ms=rng.uniform(0, 100),
        timeout_s=rng.uniform(0.2, 3) if "timeout" in features else None,
        retries=int(rng.integers(1, 4)) if "retries" in features else 0,
        backoff_s=rng.uniform(0.1, 1),
    )
    return Service(
        model=model,
        slo=Slo(ttft_ms=rng.uniform(100, 2000), tpot_ms=rng.uniform(30, 120), e2e_ms=rng.uniform(1000, 5000)),
        client=client,
        max_context=int(rng.integers(100, 300)) if "context" in features else None,
        max_in_flight=int(rng.integers(1, 10)) if "cap" in features else None,
        cached_prompt_share=rng.uniform(0, 0.95) if "prefix" in features else 0.0,
    )


@settings(max_examples=150)
@given(seed=st.integers(0, 2**32), replicas=st.integers(1, 5), features=st.sets(st.sampled_from(FEATURES)))
def test_the_kernel_matches_the_reference_request_for_request(seed, replicas, features):
    rng = np.random.default_rng(seed)
    service = random_service(rng, features)
    gaps_s = rng.gamma(0.5, rng.uniform(0.05, 1), REQUESTS) + 1e-6
    if "together" in features and not features & {"timeout", "retries"}:
        gaps_s[1:][rng.random(REQUESTS - 1) < 0.4] = 0
    sent = RequestBatch(np.cumsum(gaps_s), *rng.integers(1, [[300], [30]], (2, REQUESTS)).astype(np.int32))
    scaling = None
    if "autoscale" in features:
        policy = Autoscale(
            min=int(rng.integers(0, 2)),
            max=replicas,
            cold_start_s=rng.uniform(0, 3),
            interval_s=rng.uniform(1, 2),
            scale_down_delay_s=rng.uniform(0, 4),
        )
        scaling = Scaling(policy, target_in_flight=rng.uniform(1, 6))
    hazards = (Hazard(rng.uniform(3, 20), rng.uniform(0.5, 4), int(rng.integers(1, 3))),) * ("failures" in features)
    downtimes = draw_downtimes(hazards, replicas, sent.arrival_s[-1], seed, 0)

    bins = Bins(np.array([3.3, 7.7, END_S]), np.arange(3))
    kernel = Engine(*service.parts, replicas, bins, holds=bool(scaling), log=REQUESTS)
    reference = ReferenceEngine(service, replicas, holds=bool(scaling))
    sizes = []
    for engine in (kernel, reference):
        life = FleetLife(engine, scaling.wanted(0) if scaling else replicas, scaling, downtimes)
        life.feed(sent.part(slice(0, 30)))
        life.feed(sent.part(slice(30, None)))
        life.drain(END_S)
        sizes.append(life.sizes)

    tally = kernel.tally()
    np.testing.assert_allclose(tally.log.tolist(), reference.fates, rtol=1e-7, atol=1e-7)
    assert sizes[0] == sizes[1]
    assert tally.busy_s[:, 1:].sum() == approx(sum(replica.busy_s for replica in reference.replicas))
    assert tally.rows["outcomes"].sum(axis=0).tolist() == np.bincount(tally.log["outcome"], minlength=5).tolist()
    assert tally.rows["retries"].sum() == tally.log["retries"].sum()
    assert tally.rows["output_tokens"].sum() == sent.output_tokens.sum()
