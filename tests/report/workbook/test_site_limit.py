"""A fleet that the site cannot power is named as such, and is never the one that a formula picks."""

from rich.console import Console

from tco.comparison.planner import Planner
from tco.report.document import comparison_document
from tco.report.ranking_table import ranking_row
from tco.report.terminal_tables import rankings
from tco.report.workbook import Contents, simulate_volumes, write_workbook
from tests.comparison.made_up import candidate, scenario, write_tables
from tests.report.workbook.agreement import assert_agrees
from tests.report.workbook.spreadsheets import Values, recalculated

OWNED = candidate("owned", own={"price": 6000}, power={"idle_w": 500, "loaded_w": 1000})


def compared(folder, *candidates):
    planner = Planner()
    question = scenario(write_tables(folder), *candidates, traffic={"rate_rps": 5}, site={"max_kw": 0.5})
    comparison = planner.compare(question, "quick")
    content = write_workbook(Contents(volumes=simulate_volumes(planner, comparison, multiples=(1.0,))))
    return comparison, Values(content)


def test_every_output_names_the_limit_and_not_the_slo(tmp_path):
    comparison, values = compared(tmp_path, OWNED | {"name": "hot", "power": {"idle_w": 500, "loaded_w": 2000}}, OWNED)
    document = comparison_document(comparison)
    assert document["verdict"].startswith("No candidate passes: the nearest, owned, needs 1.00 kW")
    assert [each["status"] for each in document["candidates"]] == ["fails_slo"] * 2
    assert ranking_row(comparison, comparison.named("owned"))[0] == ("owned", "over the kW limit")
    with (console := Console(width=100)).capture() as screen:
        console.print(*rankings(comparison, comparison.ranked))
    assert screen.get().count("over kW limit") == 2
    assert [row[1] for row in values.ranking] == ["over the kW limit"] * 2
    assert values["verdict"] == "No candidate meets the targets."


def test_a_hybrid_with_no_room_for_a_server_rents_it_all(tmp_path):
    both = {"name": "both", "hybrid": {"primary": "owned", "overflow": "rented"}}
    comparison, values = compared(tmp_path, OWNED, candidate("rented", rent={"hourly": 2}, pool_only=True), both)
    assert values.of("total", "both") == 1460
    assert_agrees(values, comparison)


def test_a_fleet_that_misses_the_slo_as_well_is_not_blamed_on_the_limit(tmp_path):
    comparison, values = compared(tmp_path, OWNED | {"measurements": ["cpu.csv"], "fleet": {"replicas": 1}})
    assert [row[1] for row in values.ranking] == ["fails the SLO"]
    assert "max_kw" not in comparison_document(comparison)["verdict"]


def test_under_a_limit_an_edit_of_pue_asks_for_a_rerun(tmp_path):
    _, values = compared(tmp_path, OWNED)
    worked_out = recalculated({"edited": (values.content, {"site_pue": 2})}, tmp_path)["edited"]
    assert values["site_max_kw"] == 0.5
    assert worked_out.banner("Costs").startswith("Rerun needed")
    assert worked_out.ranking[0][:2] == ("owned", "over the kW limit")
