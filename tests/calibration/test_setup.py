"""What a fit makes of the model, the devices and the server, and of a benchmark's own prefix cache."""

from dataclasses import replace

from pytest import approx

from benchmarks.priors import START, regression
from tco.calibration import calibrate, predict
from tco.calibration.priors import learned_priors
from tco.calibration.setup import setup_of
from tco.scenario.targets import Slo
from tco.traffic.lengths import LengthMix
from tests.calibration.toy_server import ToyServer, curve

GPU = ToyServer()
SWEEP = tuple(map(GPU.closed, (1, 4, 16)))
LENGTHS, SLO = LengthMix.of(200, 40), Slo(tpot_ms=100)


def test_the_kv_cache_that_memory_allows_is_what_vllm_reported():
    """DigitalOcean's log gives 348,304 tokens for this set-up."""
    setup = setup_of(curve(*SWEEP, model="Llama-3.1-70B-Instruct-FP8", hardware="1 x H200"))
    assert setup.memory_tokens == approx(348_304, rel=0.05)


def test_devices_that_could_not_hold_the_weights_are_not_trusted():
    setup = setup_of(curve(*SWEEP, model="Llama-3.1-70B", hardware="H100", precision="bf16"))
    assert (setup.memory_tokens, setup.peak_token_s) == (None, None) and setup.kv_share


def test_a_model_with_more_kv_bytes_a_token_is_expected_to_slow_more_on_long_prompts():
    long = [GPU.closed(16, 4000, 400)]
    few, many = (predict(calibrate(curve(*SWEEP, model=name)).model, long)[0] for name in ("starcoder", "llama-7b"))
    assert many.tpot_mean_ms > 1.1 * few.tpot_mean_ms


def test_a_kv_cache_that_was_neither_stated_nor_filled_has_a_range():
    unknown, stated = (calibrate(curve(*SWEEP, kv_cache_tokens=size)) for size in (None, 500_000))
    cautious, hopeful = unknown.bounds(LENGTHS, SLO)
    assert (unknown.kv_cache_is_known, stated.kv_cache_is_known) == (False, True)
    assert cautious.kv_cache_tokens < 10_000 and hopeful.kv_cache_tokens is None
    assert [each.kv_cache_tokens for each in stated.bounds(LENGTHS, SLO)] == [500_000, 500_000]


def test_prompts_that_the_benchmark_found_cached_are_not_taken_for_fast_prefill():
    """With nine tenths cached, prompts of 2,000 tokens take the server as long as 200 new ones."""
    cached = [replace(point, input_tokens=2000, cached_prompt_share=0.9) for point in SWEEP]
    uncached = GPU.closed(1, 2000, 40)
    (predicted,) = predict(calibrate(curve(*cached)).model, [uncached])
    assert predicted.ttft_mean_ms == approx(uncached.ttft_mean_ms, rel=0.35)
    assert predicted.ttft_mean_ms > 3 * cached[0].ttft_mean_ms


def test_the_shipped_priors_are_those_that_the_script_learns():
    assert all(learned_priors()[term].keys() >= by_name.keys() for term, by_name in START.items())


def test_a_prior_is_the_line_through_the_curves_and_counts_what_each_leaves_unsure():
    assert regression([(x, 1 + 2 * x, 0.25, 1.0) for x in (-1.0, 0.0, 3.0)], 0.0, is_free=True) == approx((1, 2, 0.5))
