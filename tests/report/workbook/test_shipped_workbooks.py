"""LibreOffice works out the workbook of every shipped scenario, and gets what the JSON says."""

from tco.comparison.planner import Planner
from tco.report.workbook import Contents, simulate_volumes, write_workbook
from tests.conftest import ROOT
from tests.report.workbook.agreement import assert_agrees, assert_stored_values_are_right
from tests.report.workbook.spreadsheets import Values, libreoffice, recalculated


def test_every_shipped_scenario_recalculates_to_its_json(tmp_path):
    libreoffice()
    planner, paths = Planner(), sorted((ROOT / "scenarios").glob("*.toml"))
    comparisons = {path.stem: planner.compare(planner.scenario_for([path]), "rough") for path in paths}
    workbooks = {
        name: write_workbook(Contents(volumes=simulate_volumes(planner, comparison, multiples=(1.0,))))
        for name, comparison in comparisons.items()
    }

    worked_out = recalculated({name: (content, {}) for name, content in workbooks.items()}, tmp_path)

    assert len(worked_out) >= 11
    for name, comparison in comparisons.items():
        assert_agrees(worked_out[name], comparison)
        assert_stored_values_are_right(Values(workbooks[name]), worked_out[name])
