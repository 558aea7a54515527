"""A few small scenarios of those that benchmarks/claims.py replays."""

import pytest

from tco.comparison.planner import Planner
from tests.claims.replay import Replay
from tests.claims.scenarios import KINDS, random_scenario

PLANNER = Planner()


def replay_of(seed):
    return Replay(PLANNER, PLANNER.compare(random_scenario(seed, requests=(2e4, 6e4), rates_rps=(5, 30))[1]))


def assert_all_hold(claims):
    claims = list(claims)
    assert claims
    assert [claim for claim, held in claims if not held] == []


@pytest.mark.parametrize("seed", range(len(KINDS)), ids=KINDS)
def test_the_verdict_comes_true_and_its_fleet_passes_on_fresh_traffic(seed):
    replay = replay_of(seed)
    margin = replay.fresh_margin(seed + 1000)
    passes_afresh = ("fresh seed", margin is None or margin >= -0.01)
    assert_all_hold([*replay.verdict(), *replay.headroom(), *replay.hybrids(), passes_afresh])


@pytest.mark.parametrize(("seed", "part"), [(1, "crossovers"), (3, "years"), (4, "flips")])
def test_what_an_analysis_states_comes_true(seed, part):
    assert_all_hold(getattr(replay_of(seed), part)())


def test_a_headroom_that_the_first_sample_cannot_call_comes_true():
    """On one sample this split hybrid bears 43% more traffic; on the larger one that follows, it fails."""
    assert_all_hold(Replay(PLANNER, PLANNER.compare(random_scenario(14)[1])).headroom())
