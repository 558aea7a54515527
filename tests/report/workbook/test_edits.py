"""An input is typed over, LibreOffice recalculates, and the workbook says what `tco` says of the same change."""

import pytest

from tco.analyses.years import plan_years
from tco.comparison.planner import Planner
from tco.report.sentences import sentence
from tco.report.workbook import Contents, simulate_volumes, write_workbook
from tco.scenario.changes import with_changes
from tests.comparison.made_up import candidate, scenario, table, write_tables
from tests.report.workbook.agreement import assert_agrees, assert_cash_agrees, assert_stored_values_are_right
from tests.report.workbook.spreadsheets import Values, libreoffice, name_of, recalculated

SITE = {"electricity_per_kwh": 0.12, "pue": 1.4, "co2_kg_per_kwh": 0.3}
POWER = {"idle_w": 400, "loaded_w": 1500}
OWN = {"price": 30_000, "replicas_per_server": 4, "life_years": 4, "residual": 2000, "cost_of_capital": 0.1}
OWNED = candidate(
    "owned",
    own=OWN | {"support_per_year": 0.1, "rack_per_month": 90, "network_per_month": 20},
    power=POWER,
    software_per_month=30,
)
RENTED = candidate("rented", rent={"hourly": 1.5, "extras_per_month": 40}, operations_per_month=300)
SCALED = {"autoscale": {"min": 1, "max": 12, "cold_start_s": 5, "target_in_flight": 7, "scale_down_delay_s": 30}}
EVERY_KIND = (
    OWNED,
    RENTED,
    candidate("reserved", rent={"hourly": 1.6, "reserved_hourly": 1.0}, fleet=SCALED),
    candidate("spot", rent={"hourly": 0.9, "preemptions_per_hour": 0.5, "replacement_s": 30}, fleet={"spare": 1}),
    candidate("sunk", own=OWN | {"sunk": True}, power=POWER, operations_per_month=2500),
    candidate("stated", rent={"hourly": 1.4}, fleet={"replicas": 2}),
    {"name": "api", "api": {"input_per_m": 0.2, "output_per_m": 0.6, "cached_input_per_m": 0.02}},
    {"name": "overflow", "hybrid": {"primary": "rented", "overflow": "api"}, "operations_per_month": 100},
    {"name": "split", "hybrid": {"short": "owned", "long": "rented", "split_input_tokens": 200}},
    candidate("unpriced"),
    candidate("slow", "cpu", rent={"hourly": 0.01}),
)
PRICE_EDITS = {
    "the three that finance tries first": {
        "candidate.rented.rent.hourly": 0.25,
        "candidate.owned.own.life_years": 1.5,
        "site.electricity_per_kwh": 0.31,
    },
    "ownership": {
        "candidate.owned.own.cost_of_capital": 0,
        "candidate.owned.own.price": 12_000,
        "candidate.owned.own.residual": 500,
        "candidate.owned.own.life_years": 1,
        "candidate.sunk.own.rack_per_month": 75,
        "site.pue": 1.9,
        "finance.discount_rate": 0.15,
        "finance.horizon_years": 4.5,
        "finance.rental_fall_per_year": 0.3,
        "finance.contract_months": 12,
    },
    "another reserved base and overflow": {
        "candidate.reserved.rent.reserved_hourly": 0.01,
        "candidate.api.api.input_per_m": 20,
        "candidate.api.api.output_per_m": 60,
        "candidate.api.api.cached_input_per_m": 0,
    },
    "what was left open": {"candidate.unpriced.rent.hourly": 0.1, "candidate.reserved.rent.reserved_replicas": 5},
}
GROWTH = {"horizon_years": 2, "growth_per_year": 1.0, "discount_rate": 0.1, "seasons": [1, 3, 1] + [1] * 9}
ORDERED = OWNED | {"own": OWN | {"lead_time_months": 3}}
GROWTH_EDITS = {"candidate.owned.own.life_years": 0.75, "candidate.rented.rent.hourly": 3, "site.pue": 2}


def cell_edits(changes):
    named = ((key.split("."), value) for key, value in changes.items())
    return {name_of(key[-1], key[1]) if key[0] == "candidate" else key[-1]: value for key, value in named}


@pytest.fixture(scope="module")
def planner():
    return Planner()


@pytest.fixture(scope="module")
def comparisons(planner, tmp_path_factory):
    libreoffice()
    folder = write_tables(tmp_path_factory.mktemp("tables"))
    (folder / "other.csv").write_text(table("other", 20, 0.5, 32, model="Gemma-2-2B"))
    traffic = {"input_tokens": {"mean": 200, "p95": 300}, "cached_prompt_share": 0.2}
    traffic |= {"burstiness": {"sigma": 0.3, "tau_s": 60}}
    slo = {"ttft_ms": 1000, "tpot_ms": 50}
    scenarios = {
        "every kind": scenario(folder, *EVERY_KIND, traffic=traffic, slo=slo, site=SITE),
        "growth": scenario(folder, ORDERED, RENTED, slo=slo, site=SITE, finance=GROWTH, currency="EUR"),
        "two models": scenario(
            folder, RENTED | {"model": "Llama-3.1-8B"}, candidate("small", "other", rent={"hourly": 1})
        ),
        "sunk": scenario(folder, candidate("sunk", own=OWN | {"sunk": True}, power=POWER), slo=slo, site=SITE),
        "gated": scenario(folder, RENTED | {"quality": 0.5}, candidate("none", quality=0.9), quality={"minimum": 0.7}),
    }
    return {
        name: planner.compare(each, "sampled" if name == "every kind" else "rough") for name, each in scenarios.items()
    }


@pytest.fixture(scope="module")
def workbooks(planner, comparisons):
    return {
        name: write_workbook(Contents(volumes=simulate_volumes(planner, comparison, multiples=(0.25, 1.0, 2.0))))
        for name, comparison in comparisons.items()
    }


@pytest.fixture(scope="module")
def after(workbooks, tmp_path_factory):
    every_kind, growth = workbooks["every kind"], workbooks["growth"]
    cases = {name: (content, {}) for name, content in workbooks.items()}
    cases |= {name: (every_kind, cell_edits(changes)) for name, changes in PRICE_EDITS.items()}
    cases |= {
        "twice the volume": (every_kind, {"volume": 2}),
        "growth, edited": (growth, cell_edits(GROWTH_EDITS) | {"volume": 2}),
        "other growth": (growth, {"growth_per_year": 0.25}),
        "a growth not worked out": (growth, {"growth_per_year": 0.3}),
        "a sunk server's price": (workbooks["sunk"], {"price_sunk": 1}),
        "a discount rate": (workbooks["two models"], {"discount_rate": 0.2}),
        "a latency limit": (workbooks["gated"], {"slo_ttft_ms": 500}),
        "text for a price": (workbooks["gated"], {"hourly_rented": "1,50"}),
        "a volume not simulated": (workbooks["gated"], {"volume": 3}),
    }
    return recalculated(cases, tmp_path_factory.mktemp("workbooks"))


def test_stored_values_are_what_the_formulas_give(comparisons, workbooks, after):
    assert {each.status for comparison in comparisons.values() for each in comparison.candidates} == {
        *("ok", "unpriced", "fails_slo", "fails_quality")
    }
    for name, comparison in comparisons.items():
        assert_agrees(after[name], comparison)
        assert_stored_values_are_right(Values(workbooks[name]), after[name])


def test_edited_prices_give_what_tco_gives(planner, comparisons, after):
    before, changed = comparisons["every kind"], {}
    for name, changes in PRICE_EDITS.items():
        changed[name] = planner.compare(with_changes(before.scenario, changes))
        assert_agrees(after[name], changed[name])
        assert_cash_agrees(after[name], plan_years(planner, changed[name]))

    repicked = changed["another reserved base and overflow"]
    assert len({each.recommended for each in (before, *changed.values())}) >= 3
    assert repicked.named("overflow").replicas > before.named("overflow").replicas
    assert repicked.named("reserved").pools[0].reserved_replicas > before.named("reserved").pools[0].reserved_replicas


def test_the_drop_down_gives_what_tco_gives_at_that_volume(planner, comparisons, after):
    doubled = planner.compare(with_changes(comparisons["every kind"].scenario, {"traffic.rate_rps": 40}), "quick")
    values = after["twice the volume"]

    assert_agrees(values, doubled)
    assert_cash_agrees(values, plan_years(planner, doubled))
    assert values["volume_requests"] == 40 * 86_400
    assert values.of("status", "stated") == "fails the SLO"
    assert f"stated {sentence(doubled.named('stated').reason, 'sheet')}" in values.cells.values()


def offered(planner, scenario, multiple, growth):
    """The plan behind one choice of the two drop-downs."""
    volumes = simulate_volumes(planner, planner.compare(scenario, "rough"), multiples=(0.25, 1.0, 2.0))
    return next(volume.plans[growth] for volume in volumes if volume.multiple == multiple)


def test_cash_under_growth_follows_the_volume_and_a_server_s_life(planner, comparisons, after):
    before = comparisons["growth"]
    years = offered(planner, with_changes(before.scenario, GROWTH_EDITS), 2, 1.0)

    assert any(pool.retired for month in years.candidates[0].months for pool in month.pools)
    assert_cash_agrees(after["growth"], plan_years(planner, before))
    assert_cash_agrees(after["growth, edited"], years)


def test_the_growth_drop_down_gives_what_tco_gives_at_that_growth(planner, comparisons, after):
    scenario = comparisons["growth"].scenario
    sized = plan_years(planner, planner.compare(with_changes(scenario, {"finance.growth_per_year": 0.25}), "rough"))
    assert_cash_agrees(after["other growth"], sized)
    assert after["a growth not worked out"]["verdict"].startswith("No verdict")


def test_models_are_ranked_apart_without_a_gate(after):
    assert after["two models"]["verdict_llama_3_1_8b"].startswith("rented meets the targets")
    assert after["two models"]["verdict_gemma_2_2b"].startswith("small meets the targets")


def test_sheets_of_values_ask_for_a_rerun_once_they_are_stale(after):
    for sheet in ("Break-even", "Sensitivity"):
        assert after["every kind"].banner(sheet) == after["a discount rate"].banner(sheet) == ""
        for edit in (*PRICE_EDITS, "twice the volume", "a latency limit"):
            assert after[edit].banner(sheet).startswith("Rerun needed")
    assert after["ownership"].banner("Summary") == ""
    assert after["a latency limit"].banner("Summary").startswith("Rerun needed")


def test_a_sentence_that_quotes_money_is_withdrawn_by_an_edit(after):
    def summary(case):
        return " ".join(str(row[0]) for row in after[case].rows("Summary"))

    assert "fully loaded, it costs" in summary("sunk")
    assert "fully loaded, it costs" not in summary("a sunk server's price")
    assert "as it was run, before the edits" in summary("a sunk server's price")


def test_an_invalid_input_withdraws_the_verdict(after):
    for edit in ("text for a price", "a volume not simulated"):
        assert after[edit]["verdict"].startswith("No verdict")
        assert after[edit].banner("Costs").startswith("Do not use")


def test_no_valid_edit_leaves_an_error(after):
    for edit in (*PRICE_EDITS, "twice the volume"):
        assert not [place for place, value in after[edit].cells.items() if str(value).startswith(("#", "Err:"))]
