"""Who is recommended, who is not, and what the verdict says about it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from tco.comparison.planner import Planner
from tco.comparison.requests import whole_requests
from tco.errors import InputError
from tco.report.sentences import sentence
from tco.report.verdict import qualifier_texts, verdict_text, why_lost_texts
from tco.scenario.changes import with_changes
from tco.sim.result import Served
from tests.comparison.made_up import candidate, codes, scenario, write_tables

GPU = candidate("gpu", rent={"hourly": 2})
CPU = candidate("cpu", "cpu", rent={"hourly": 1})
BUSY = {"rate_rps": 60, "duration_s": 300}
EVALUATION = {"results": {"gsm8k": {"acc,none": 0.76, "acc_stderr,none": 0.012}}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_tables(tmp_path_factory.mktemp("curves"))


@pytest.fixture(scope="module")
def compare(folder):
    planner = Planner()
    return lambda *candidates, **tables: planner.compare(scenario(folder, *candidates, **tables))


def statuses(comparison):
    return [result.status for result in comparison.candidates]


def test_the_cheap_slow_server_wins_only_while_it_is_quiet(compare):
    assert compare(GPU, CPU).recommended == "gpu"
    assert compare(GPU, CPU, traffic={"rate_rps": 0.1}).recommended == "cpu"


def test_a_server_that_is_too_slow_alone_has_no_fleet_and_no_cost(compare):
    comparison = compare(GPU, CPU, slo={"tpot_ms": 50})
    cpu = comparison.named("cpu")
    assert (cpu.status, cpu.replicas, cpu.unit_cost) == ("fails_slo", None, None)
    assert "at any size" in why_lost_texts(comparison)["cpu"]
    assert "only candidate" in verdict_text(comparison)


def test_no_price_is_invented(compare):
    comparison = compare(candidate("gpu"))
    (result,) = comparison.candidates
    assert (result.status, result.bill, comparison.recommended) == ("unpriced", None, None)
    assert result.replicas == 2
    assert "--price gpu=" in sentence(result.reason)
    assert "--" not in sentence(result.reason, "app") + verdict_text(comparison, place="app")


def test_quality_comes_before_the_slo_and_the_slo_before_the_price(compare):
    slow = {"measurements": ["cpu.csv"]}
    comparison = compare(
        {"name": "bad", "quality": 0.5, **slow},
        {"name": "slow", "quality": 0.9, **slow},
        candidate("unscored", rent={"hourly": 1}),
        candidate("on-the-bar", quality=0.75, rent={"hourly": 9}),
        slo={"tpot_ms": 50},
        quality={"minimum": 0.75},
    )
    assert statuses(comparison) == ["fails_quality", "fails_slo", "fails_quality", "ok"]
    assert comparison.recommended == "on-the-bar"
    unscored = comparison.named("unscored")
    assert (unscored.requests.useful, unscored.useful_output_tokens, unscored.unit_cost) == (0, 0, None)
    assert unscored.bill.total == approx(2 * 730)


@pytest.mark.parametrize(
    ("gate", "passing", "failing"),
    [
        ({"maximum": 6}, 6, 6.01),
        ({"baseline": "base", "share_of_baseline": 0.99}, 4.95, 4.94),
        ({"baseline": "base", "share_of_baseline": 0.99, "lower_is_better": True}, 5.05, 5.06),
        ({"baseline": "base", "share_of_baseline": 1.01, "lower_is_better": True}, 5.05, 5.06),
    ],
)
def test_each_kind_of_gate_has_its_edge(compare, gate, passing, failing):
    scored = [GPU | {"name": name, "quality": score} for name, score in (("base", 5), ("a", passing), ("b", failing))]
    assert statuses(compare(*scored, quality=gate)) == ["ok", "ok", "fails_quality"]


def test_a_baseline_needs_a_score(compare):
    with pytest.raises(InputError, match="has no score"):
        compare(GPU, quality={"baseline": "gpu", "share_of_baseline": 0.99})


@pytest.mark.parametrize(("minimum", "is_warned"), [(0.75, True), (0.70, False)])
def test_a_score_within_its_standard_error_of_the_gate_is_flagged(compare, folder, minimum, is_warned):
    (folder / "eval.json").write_text(json.dumps(EVALUATION))
    result = compare(GPU | {"quality": {"file": "eval.json"}}, quality={"minimum": minimum})
    assert statuses(result) == ["ok"]
    assert ("quality_within_error" in codes(result)) == is_warned


def test_a_score_named_in_a_sidecar_keeps_its_standard_error(tmp_path):
    write_tables(tmp_path)
    (tmp_path / "eval.json").write_text(json.dumps(EVALUATION))
    (tmp_path / "tco.toml").write_text('quality = { file = "eval.json" }')
    result = Planner().compare(scenario(tmp_path, GPU, quality={"minimum": 0.75}), "quick")
    assert "quality_within_error" in codes(result)


def test_every_pool_of_a_hybrid_must_pass_the_gate(compare):
    api = {"name": "api", "api": {"input_per_m": 0.1, "output_per_m": 0.1}, "quality": 0.5}
    both = {"name": "both", "hybrid": {"primary": "gpu", "overflow": "api"}}
    result = compare(GPU | {"quality": 0.9}, api, both, quality={"minimum": 0.75}).named("both")
    assert result.status == "fails_quality"
    assert "api" in sentence(result.reason)


def test_different_models_are_ranked_together_only_under_a_gate(compare):
    candidates = GPU | {"model": "Llama-3.1-8B", "quality": 0.8}, CPU | {"model": "gemma-2-2b", "quality": 0.8}
    apart = compare(*candidates)
    assert apart.recommended is None
    assert [ranking.winner for ranking in apart.rankings] == ["gpu", "cpu"]
    assert compare(*candidates, quality={"minimum": 0.5}).recommended == "gpu"


def test_overlapping_ranges_are_too_close_to_call_and_still_name_the_cheapest(compare):
    close = compare(CPU | {"name": "dearer", "rent": {"hourly": 1.01}}, CPU)
    assert (close.recommended, close.too_close_to_call) == ("cpu", True)
    assert "too close to call" in verdict_text(close)
    assert not compare(CPU | {"name": "dearer", "rent": {"hourly": 10}}, CPU).too_close_to_call


def test_a_cautious_plan_is_larger_and_within_the_range(compare):
    (usual,), (cautious,) = (compare(CPU, traffic=BUSY, cautious=each).candidates for each in (False, True))
    assert usual.replicas_range[0] <= usual.replicas < cautious.replicas <= usual.replicas_range[1]


def test_a_simulation_that_was_asked_to_be_cautious_says_that_it_is_not(folder):
    for cautious in (False, True):
        stated = scenario(folder, CPU | {"fleet": {"replicas": 1}}, traffic={"rate_rps": 0.1}, cautious=cautious)
        assert ("not cautious" in " ".join(qualifier_texts(Planner().compare(stated, "stated")))) == cautious


def test_a_given_fleet_that_only_just_passes_is_flagged(compare):
    (sized,) = compare(CPU, traffic=BUSY, cautious=False).candidates
    tight, roomy = (compare(CPU | {"fleet": {"replicas": n * sized.replicas}}, traffic=BUSY) for n in (1, 2))
    assert (*statuses(tight), "fleet_may_fail" in codes(tight), "fleet_may_fail" in codes(roomy)) == ("ok", True, False)


def test_candidates_that_differ_only_in_price_are_simulated_once(folder):
    totals = set()
    planner = Planner(progress=lambda stage, done, total: totals.add(total))
    comparison = planner.compare(scenario(folder, GPU, GPU | {"name": "dearer", "rent": {"hourly": 3}}), "quick")
    assert totals == {1}
    assert [result.bill.total for result in comparison.candidates] == approx([2 * 2 * 730, 2 * 3 * 730])


def test_leaving_out_different_costs_makes_the_verdict_provisional(compare):
    def is_provisional(comparison):
        return comparison.is_provisional and not comparison.is_settled

    assert is_provisional(compare(GPU, CPU | {"operations_per_month": 100}))
    assert not is_provisional(compare(GPU | {"operations_per_month": 0}, CPU | {"operations_per_month": 100}))


def test_a_change_of_price_simulates_nothing(folder):
    stages = []
    planner = Planner(progress=lambda stage, done, total: stages.append(stage))
    question = scenario(folder, GPU, CPU)
    assert planner.compare(question, "quick").recommended == "gpu"
    stages.clear()
    assert planner.compare(with_changes(question, {"candidate.cpu.rent.hourly": 0.01}), "quick").recommended == "cpu"
    assert stages == []


def test_work_without_tokens_is_ranked_per_thousand_requests(compare, folder):
    (folder / "classifier.csv").write_text(
        "concurrency,requests_per_s,e2e_mean_ms\n1,100,10\n4,250,16\n16,400,40\n32,400,80\n"
    )
    comparison = compare(
        candidate("classifier", "classifier", rent={"hourly": 3.6}),
        traffic={"input_tokens": None, "output_tokens": None},
        slo={"e2e_ms": 200},
    )
    (result,) = comparison.candidates
    assert (result.replicas, result.cost_per_m_useful_tokens) == (1, None)
    assert result.unit_cost.value == approx(3.6 / (20 * 3600) * 1000, rel=0.001)
    assert "thousand useful requests" in verdict_text(comparison)


def test_a_confined_planner_reads_nothing_outside_its_folder(folder, tmp_path):
    with pytest.raises(InputError, match="outside"):
        Planner(confine_to=tmp_path).compare(scenario(folder, GPU))


@given(st.lists(st.floats(0, 1e9) | st.floats(0, 2), min_size=5, max_size=5), st.booleans())
def test_whole_request_counts_add_up_exactly(counts, is_useful):
    outcomes = dict(zip(("on_time", "late", "rejected", "timed_out", "lost"), counts, strict=True))
    unused = dict.fromkeys(Served.__dataclass_fields__, 0)
    whole = whole_requests(Served(**unused | outcomes | {"offered": sum(counts)}), is_useful)
    parts = (whole.useful, whole.late, whole.rejected, whole.timed_out, whole.lost)
    assert sum(parts) == whole.offered
    assert min(parts) >= 0


@pytest.mark.parametrize("fleet", [{"replicas": 5}, {"spare": 2}, {"autoscale": {"min": 5, "max": 9}}])
def test_a_fleet_that_outgrows_the_servers_at_hand_is_refused(folder, fleet):
    own = {"sunk": True, "servers_available": 2, "replicas_per_server": 2}
    with pytest.raises(InputError, match="takes 3 servers"):
        scenario(folder, candidate("gpu", own=own, fleet=fleet))


def test_settings_that_have_no_effect_are_named(folder):
    (folder / "log.csv").write_text("arrival_s,input_tokens,output_tokens\n0,200,50\n0,200,50\n")
    asked = scenario(folder, GPU, traffic={"rate_rps": None, "trace": "log.csv"}, slo={"attainment": 0.99})
    assert {"replaced_by_trace", "no_latency_limit"} <= codes(Planner().compare(asked, "rough"))
