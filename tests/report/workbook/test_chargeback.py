"""The Chargeback sheet follows the prices, and equals the JSON."""

from tco.comparison.planner import Planner
from tco.report.workbook import Contents, simulate_volumes, write_workbook
from tco.scenario.changes import with_changes
from tests.comparison.made_up import candidate, write_tables
from tests.comparison.test_sharing import API, shared
from tests.report.workbook.agreement import assert_agrees, assert_stored_values_are_right
from tests.report.workbook.spreadsheets import Values, recalculated


def test_each_workloads_charge_recalculates_to_the_json_at_edited_prices(tmp_path):
    split = {"name": "both", "hybrid": {"short": "api", "long": "gpu", "split_input_tokens": 100}}
    owned = candidate("owned", own={"price": 90_000, "replicas_per_server": 2})
    rivals = candidate("gpu", rent={"hourly": 1}), owned, API, split | {"operations_per_month": 300}
    planner, question = Planner(), shared(write_tables(tmp_path), *rivals)
    comparison = planner.compare(question, "quick")
    content = write_workbook(Contents(volumes=simulate_volumes(planner, comparison, multiples=(1.0,))))
    edits = {"hourly_gpu": 3, "cached_input_per_m_api": 0.5}
    changes = {"candidate.gpu.rent.hourly": 3, "candidate.api.api.cached_input_per_m": 0.5}

    worked_out = recalculated({"as run": (content, {}), "edited": (content, edits)}, tmp_path)

    assert_stored_values_are_right(Values(content), worked_out["as run"])
    assert_agrees(worked_out["as run"], comparison)
    assert_agrees(worked_out["edited"], planner.compare(with_changes(question, changes), "quick"))
