"""The one screen that `tco compare` prints."""

import re
from pathlib import Path

from rich.console import Console

from tco.report.terminal import SCREEN_LINES, comparison_report
from tco.report.verdict import verdict_text
from tco.scenario.toml_file import load_scenario
from tests.comparison.made_up import candidate
from tests.report import awkward


def printed(comparison, **options):
    console = Console(width=80)
    with console.capture() as captured:
        console.print(comparison_report(comparison, **options))
    return captured.get().splitlines()


def crowded():
    """Five candidates with long names, and as many qualifiers and warnings as can be had."""
    power = {"loaded_w": 400, "scope": "tdp"}
    return awkward.compared(
        candidate("rented-on-demand-east", rent={"hourly": 2}, price_source="Quote of 12 May", operations_per_month=9),
        candidate("rented-on-demand-west", rent={"hourly": 2.01}, fleet={"spare": 1}),
        candidate("owned-in-our-own-rack", own={"price": 72_000, "life_years": 3}, power=power),
        candidate("one-that-has-no-price"),
        candidate("an-old-and-slow-server", "cpu", rent={"hourly": 0.1}),
        slo={"ttft_ms": 500, "tpot_ms": 50},
    )


def test_five_candidates_fit_one_screen_with_the_whole_decision():
    comparison = crowded()
    lines = printed(comparison)
    text = " ".join(" ".join(lines).split())
    assert len(lines) <= SCREEN_LINES
    assert verdict_text(comparison) in text
    assert all(each.name in text for each in comparison.candidates)
    assert "From cost at peak to real cost" in text
    assert [line for line in lines if "[model_not_named]" in line] == [
        "- Nothing shows that the candidates serve one model. [model_not_named]"
    ]


def test_an_owned_spare_is_counted_as_a_server_and_a_rented_one_as_a_replica():
    owned = candidate("owned", own={"price": 72_000, "replicas_per_server": 8}, fleet={"spare": 1})
    lines = printed(awkward.compared(owned, candidate("rented", rent={"hourly": 2}, fleet={"spare": 1})))
    assert any(re.match(r"owned +\d\+1 server ", line) for line in lines)
    assert any(re.match(r"rented +\d\+1 [ (\d]", line) for line in lines)


def test_the_details_hold_what_the_screen_leaves_out():
    comparison = crowded()
    text = " ".join(" ".join(printed(comparison, details=True)).split())
    assert "at $2.00 a replica-hour (Quote of 12 May)" in text
    assert "Assumptions" in text
    assert {each.code for each in comparison.all_notices if each.code not in text} <= {"costs_left_out_differ"}


def test_ranges_go_under_their_figures_before_a_name_is_broken():
    scenario = load_scenario(Path(__file__).parents[2] / "scenarios" / "own-against-rent.toml")
    rows = [line for line in printed(awkward.PLANNER.compare(scenario)) if re.search(r"\d% +\+\d+% ", line)]
    assert sorted(row.split()[0] for row in rows) == ["h100-aws", "h100-gpu-cloud", "h100-owned"]
