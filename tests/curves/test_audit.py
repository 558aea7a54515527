from dataclasses import replace
from datetime import date

import pytest

from tco.curves.audit import audit_across, audit_curve, audit_lengths
from tco.curves.model import Curve, Point
from tco.curves.model_names import model_family
from tco.curves.table import read_table
from tco.report.sentences import sentence


def closed(concurrency, tpot_ms, /, **changes):
    """A point whose figures agree exactly."""
    e2e_ms = 100 + 199 * tpot_ms
    point = Point(
        load_pattern="closed",
        concurrency=concurrency,
        input_tokens=1000,
        output_tokens=200,
        output_tokens_per_s=concurrency * 200 / e2e_ms * 1000,
        ttft_mean_ms=100,
        ttft_p99_ms=150,
        tpot_mean_ms=tpot_ms,
        requests=1000,
    )
    return replace(point, **changes)


LIGHT = closed(4, 20, load_pattern="open", concurrency=None, request_rate=1.0)
SOUND = Curve(name="a", format="table", points=(LIGHT, closed(1, 20), closed(16, 25), closed(32, 45)))


def codes(notices):
    return [notice.code for notice in notices]


def with_point(point):
    return replace(SOUND, points=(*SOUND.points, point))


def test_a_sound_sweep_draws_no_warning():
    assert audit_curve(SOUND) == ()


@pytest.mark.parametrize(
    "changes",
    [
        pytest.param({"tpot_mean_ms": 0.022}, id="seconds for milliseconds"),
        pytest.param({"output_tokens_per_s": 357 * 6}, id="prompt tokens counted"),
        pytest.param({"output_tokens_per_s": 357 / 8}, id="throughput per user"),
        pytest.param({"output_tokens_per_s": 357 / 2, "tpot_mean_ms": None, "tpot_p50_ms": 22}, id="one GPU of two"),
        pytest.param({"requests_per_s": 107}, id="requests a minute"),
    ],
)
def test_a_wrong_unit_or_denominator_breaks_littles_law(changes):
    notices = audit_curve(with_point(closed(8, 22, **changes)))
    assert "at concurrency 8" in sentence(next(notice for notice in notices if notice.code == "littles_law"))


@pytest.mark.parametrize(
    ("curve", "code"),
    [
        (with_point(replace(LIGHT, request_rate=1.3)), "rate_not_achieved"),
        (with_point(closed(8, 22, errors=3)), "failed_requests"),
        (with_point(closed(8, 22, requests=50)), "short_run"),
        (with_point(closed(8, 22, requests=None, duration_s=20)), "short_run"),
        (replace(SOUND, points=SOUND.points[:3]), "never_saturates"),
        (with_point(closed(128, 46)), "never_saturates"),
        (replace(SOUND, points=SOUND.points[1:]), "closed_loop_only"),
        (replace(SOUND, measured_on=date(2024, 5, 1)), "old_results"),
    ],
)
def test_each_flaw_draws_its_own_code_alone(curve, code):
    assert codes(audit_curve(curve, today=date(2026, 6, 1))) == [code]


def test_a_sweep_that_fills_the_batch_has_saturated():
    assert audit_curve(replace(SOUND, points=SOUND.points[:3], max_batch=16)) == ()


def test_results_under_two_years_old_are_current():
    assert audit_curve(replace(SOUND, measured_on=date(2024, 7, 1)), today=date(2026, 6, 1)) == ()


def test_one_model_under_its_usual_names_is_one_family():
    names = [
        "meta-llama/Meta-Llama-3.1-8B-Instruct",
        "llama3.1-8b",
        "nvidia/Llama-3.1-8B-Instruct-FP8",
        "/models/Llama-3.1-8B-Instruct-Q4_K_M.gguf",
        "RedHatAI/Meta-Llama-3.1-8B-Instruct-quantized.w4a16",
        "/cache/models--meta-llama--Llama-3.1-8B/snapshots/0e9e39f2",
    ]
    assert len(set(map(model_family, names))) == 1
    others = [names[0], "Llama-3.1-70B", "Llama-3-8B", "Qwen3-8B", "Qwen3-1.7B", "Qwen3-17B", "Qwen3-Coder-8B"]
    assert len(set(map(model_family, others))) == len(others)


def test_differences_between_candidates_are_named():
    one = replace(SOUND, model="Llama-3.1-8B", precision="bf16")
    assert audit_across([one, replace(one, name="b", precision="bfloat16"), SOUND]) == ()
    other = Curve(name="b", format="table", model="Qwen3-8B", precision="fp8", points=(closed(1, 9, input_tokens=90),))
    notices = audit_across([one, other])
    assert codes(notices) == ["different_models", "different_precisions", "different_lengths"]
    assert "bf16 (a); fp8 (b)" in sentence(notices[1])


def test_lengths_between_measured_ones_are_not_extrapolated():
    curve = with_point(closed(1, 20, input_tokens=4000))
    assert audit_lengths(curve, 2500, 210) == ()
    (notice,) = audit_lengths(curve, 2500, 900)
    assert (notice.code, "900 tokens against 200" in sentence(notice)) == ("lengths_outside_measured", True)


def test_published_curves_obey_littles_law(shared):
    curves = [curve for path in (shared / "data" / "curves").rglob("*.csv") for curve in read_table(path)]
    assert curves
    assert not [curve.name for curve in curves if "littles_law" in codes(audit_curve(curve))]


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("org/Small-8B-Instruct", "maker/Small-8B-Instruct-FP8", ["different_precisions"]),
        ("Small-8B-GPTQ-Int4-g128", "Small-8B-bnb-4bit", ["different_precisions"]),
        ("small 7B Q4_K - Medium", "small 7B all F32", ["different_precisions"]),
        ("Small-8B-UD-Q4_K_XL", "Small-8B-Q8_0", ["different_precisions"]),
        ("Small-8B-FP8-dynamic", "/models/Small-8B-FP8", []),
        ("gptj-99", "gptj-99.9", []),
        ("Mistral-Small", "Mistral-Large", ["different_models"]),
    ],
)
def test_a_models_name_shows_its_precision_apart_from_its_family(one, other, expected):
    notices = audit_across([replace(SOUND, model=one), replace(SOUND, name="b", model=other)])
    assert [notice.code for notice in notices] == expected


def test_an_unknown_prompt_length_is_not_taken_for_one_token():
    curve = replace(SOUND, points=(closed(1, 20, input_tokens=None),))
    assert not audit_lengths(curve, 1000, 200)
