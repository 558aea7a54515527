"""Crossovers, checked against `compare` and against arithmetic."""

from itertools import pairwise

import pytest
from pytest import approx

from tco.analyses.breakeven import break_even
from tco.analyses.sweep.intervals import WinnerInterval, bracket, lasting, turns_around, winner_intervals
from tco.errors import InputError
from tco.report.sentences import sentence
from tco.scenario.changes import with_changes
from tests.comparison.made_up import INPUT_TOKENS, OUTPUT_TOKENS, candidate

GPU = candidate("gpu", rent={"hourly": 2.5})
CPU = candidate("cpu", "cpu", rent={"hourly": 1})
QUIET = {"rate_rps": 5}
JOB_TRAFFIC = dict.fromkeys(("rate_rps", "profile", "burstiness", "duration_s"))


def api(name="api", per_m=2.0):
    return {"name": name, "api": {"input_per_m": per_m, "output_per_m": per_m}}


def said(answer):
    return list(map(sentence, answer.findings))


def winner(planner, answer, key, value):
    return planner.compare(with_changes(answer.comparison.stated, {key: value})).recommended


@pytest.fixture(scope="module")
def by_volume(planner, compare):
    return break_even(planner, compare(GPU, CPU, api(), traffic=QUIET))


def test_the_api_then_the_cpu_then_the_gpu_wins_over_five_decades(by_volume):
    assert [(each.below, each.above) for each in by_volume.crossovers] == [("api", "cpu"), ("cpu", "gpu")]
    assert by_volume.high / by_volume.low == approx(1e5)
    assert by_volume.crossovers[0].unsettled is None
    assert said(by_volume)[0] == f"api is cheapest from 100 to {by_volume.crossovers[0].at:,.0f} requests a day."


def test_an_api_loses_once_its_tokens_cost_more_than_one_replica(by_volume):
    per_request = (INPUT_TOKENS + OUTPUT_TOKENS) * 2 / 1e6
    assert by_volume.crossovers[0].at == approx(24 * 1 / per_request, rel=0.01)


def test_compare_just_below_and_above_a_crossover_names_its_two_winners(planner, by_volume):
    for crossover in by_volume.crossovers:
        for low, high in (crossover.confirmed, (crossover.at * 0.95, crossover.at * 1.05)):
            assert low <= crossover.at <= high
            assert winner(planner, by_volume, "traffic.requests_per_day", low) == crossover.below
            assert winner(planner, by_volume, "traffic.requests_per_day", high) == crossover.above


def test_the_bill_climbs_in_steps_of_one_whole_replica(by_volume):
    points = [point for point in by_volume.curves[0].points if point.replicas <= 8]
    assert all(point.monthly_cost == approx(point.replicas * 2.5 * 730) for point in points)
    steps = [(one, other) for one, other in pairwise(points) if one.replicas != other.replicas]
    assert [other.replicas for _, other in steps] == [2, 3, 4, 5, 6, 7, 8]
    assert all(other.at < one.at * 1.01 for one, other in steps)


def test_an_interpolated_fleet_is_close_to_the_one_that_compare_picks(planner, by_volume):
    point = next(point for point in by_volume.curves[1].points if point.at == 3e6)
    direct = planner.compare(with_changes(by_volume.comparison.stated, {"traffic.requests_per_day": 3e6}), "quick")
    assert not point.simulated
    assert point.unit_cost == approx(direct.named("cpu").unit_cost.value, rel=0.12)


def test_a_stated_fleet_wins_only_until_it_is_full(planner, compare):
    answer = break_even(planner, compare(GPU | {"fleet": {"replicas": 1}}, api(per_m=5), traffic=QUIET))
    full = answer.crossovers[-1]
    assert (full.below, full.above) == ("gpu", "api")
    assert [winner(planner, answer, "traffic.requests_per_day", at) for at in full.confirmed] == ["gpu", "api"]
    assert answer.curves[0].points[-1].unit_cost is None
    assert [notice.code for notice in answer.notices] == ["fleet_held"]


def test_an_autoscaler_has_a_curve_only_up_to_what_its_most_replicas_serve(planner, compare):
    scaled = GPU | {"fleet": {"autoscale": {"min": 1, "max": 2, "cold_start_s": 0}}}
    (curve,) = break_even(planner, compare(scaled, traffic=QUIET), low=1e5, high=1e7).curves
    last = max(point.at for point in curve.points if point.unit_cost)
    assert 15 < last / 86_400 < 2 * 17 * 1.2  # One replica completes about 17 a second.
    assert curve.points[0].monthly_cost == approx(2.5 * 730)


def test_a_tighter_tpot_limit_rules_out_the_cpu_and_then_everything(planner, compare):
    answer = break_even(planner, compare(GPU, CPU, traffic={"rate_rps": 0.5}), "tpot_ms")
    assert [(each.below, each.above) for each in answer.crossovers] == [(None, "gpu"), ("gpu", "cpu")]
    assert answer.crossovers[0].at == approx(20.5, rel=0.1)  # One request alone on the GPU.
    assert [winner(planner, answer, "slo.tpot_ms", at) for at in answer.crossovers[-1].confirmed] == ["gpu", "cpu"]
    assert any(each.startswith("Halving the limit to 50 ms of TPOT adds 1") for each in said(answer))


def test_candidates_with_no_price_or_too_low_a_score_have_no_curve(planner, compare):
    candidates = (api() | {"quality": 0.9}, api("weak", 0.1) | {"quality": 0.1}, candidate("free", quality=0.9))
    answer = break_even(planner, compare(*candidates, traffic=QUIET, quality={"minimum": 0.5}))
    assert [curve.name for curve in answer.curves] == ["api"]
    assert answer.crossovers == ()


@pytest.mark.parametrize(
    ("low", "high", "flag"), [(10, 5, "--from"), (0, None, "--from"), (None, float("nan"), "--to")]
)
def test_a_senseless_range_is_refused(planner, compare, low, high, flag):
    with pytest.raises(InputError, match=flag):
        break_even(planner, compare(api()), low=low, high=high)


def test_brief_turns_of_a_saw_tooth_leave_the_crossover_with_most_room():
    edges, winners = [1, 100, 102, 110, 130, 133, 1000], "ababab"
    raw = [WinnerInterval(*each) for each in zip(edges, edges[1:], winners, strict=False)]
    assert lasting(raw) == [WinnerInterval(1, 110, "a"), WinnerInterval(110, 1000, "b")]


def test_a_brief_third_winner_between_two_others_is_found_and_kept():
    found = lasting(winner_intervals(lambda at: "a" if at < 50 else "b" if at < 51 else "c", [1, 1000]))
    assert [(each.winner, round(each.high)) for each in found] == [("a", 50), ("b", 51), ("c", 1000)]


def test_turns_near_a_crossover_make_its_unsettled_zone_and_a_far_one_does_not():
    edges, winners = [1, 100, 102, 110, 130, 133, 500, 510, 1000], "abababab"
    raw = [WinnerInterval(*each) for each in zip(edges, edges[1:], winners, strict=False)]
    assert turns_around(raw, *lasting(raw)) == (100, 133)


def test_a_rival_that_undercuts_the_winner_in_a_short_stretch_does_so_when_it_is_run(planner, compare):
    """The API costs as much as a replica at 11 requests a second, so it wins again once there are two."""
    answer = break_even(planner, compare(GPU, api(per_m=0.25), traffic=QUIET), low=4e5, high=5e6)
    (crossover,) = answer.crossovers
    assert (crossover.below, crossover.above) == ("api", "gpu")
    assert crossover.unsettled or answer.pockets
    for pocket in answer.pockets:
        assert winner(planner, answer, "traffic.requests_per_day", pocket.deepest_at) == pocket.winner


def test_an_overflows_primary_grows_between_runs_and_its_bill_never_falls(planner, compare):
    hybrid = {"name": "both", "hybrid": {"primary": "gpu", "overflow": "api"}}
    comparison = compare(GPU | {"pool_only": True}, api() | {"pool_only": True}, hybrid, traffic={"rate_rps": 60})
    (curve,) = break_even(planner, comparison, low=5e6, high=1e8).curves
    assert all(one.monthly_cost <= other.monthly_cost * 1.001 for one, other in pairwise(curve.points))
    point = next(point for point in curve.points if point.at == 4.5e7)
    assert not point.simulated
    assert point.replicas == approx(4.5e7 / 86_400 / 16, rel=0.15)  # One replica serves about 16 a second.


@pytest.mark.parametrize("guess", [11, 49, 50, 70, 999])
def test_a_bracket_closes_on_the_change_from_any_guess_and_in_either_direction(guess):
    near, far = bracket(lambda at: at < 50, 10, guess, 1000)
    assert near < 50 <= far < near * 1.04
    near, far = bracket(lambda at: at > 50, 1000, guess, 10)
    assert far <= 50 < near < far * 1.04
    assert bracket(lambda at: True, 10, guess, 1000) is None


def test_a_sweep_reaches_the_plans_own_value_and_says_where_it_ends(planner, compare):
    answer = break_even(planner, compare(GPU, api(), traffic=QUIET), low=1e3, high=1e4)
    assert (answer.low, answer.high) == (1e3, approx(5 * 86_400))
    assert "to 432,000 requests a day, where the sweep ends" in said(answer)[-2]
    assert said(answer)[-1] == "gpu is cheapest at the plan's own 432,000 requests a day."


def test_a_limit_that_the_plan_lacks_is_swept_until_the_plans_own_winner_is_free_of_it(planner, compare):
    answer = break_even(planner, compare(GPU, CPU, traffic={"rate_rps": 0.5}), "e2e_ms")
    assert [(each.below, each.above) for each in answer.crossovers] == [(None, "gpu"), ("gpu", "cpu")]
    assert said(answer)[-1] == "cpu is cheapest with no such limit, as in the plan."


def test_a_jobs_volume_is_explained(planner, compare):
    answer = break_even(planner, compare(GPU, job={"requests": 73_000, "deadline_hours": 8}, traffic=JOB_TRAFFIC))
    assert said(answer)[-1] == "The job's 73,000 requests a run count as 2,400 a day."
