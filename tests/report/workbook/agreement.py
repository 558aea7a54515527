"""What it means for a workbook to agree with `tco`."""

from pytest import approx

from tco.report.document import comparison_document
from tco.report.ranking_table import status_words


def same(value):
    """To one part in a million. The workbook has a dash where the JSON has null."""
    return "-" if value is None else approx(value, rel=1e-6, abs=1e-9)


def assert_agrees(values, comparison, with_ranges=True):
    document = comparison_document(comparison)
    rows = {row[0]: row for row in values.ranking}
    assert list(rows) == [name for ranking in document["rankings"] for name in ranking["names"]]
    for candidate, result in zip(document["candidates"], comparison.candidates, strict=True):
        name, per_m = candidate["name"], candidate["cost_per_m_useful_tokens"]
        expected = candidate["monthly_cost"] | {
            "capex": result.bill and result.bill.capex,
            "opex": result.bill and result.bill.opex,
            "per_1k_requests": candidate["cost_per_1k_useful_requests"],
            "at_peak": candidate[f"cost_per_{'m_tokens' if comparison.has_tokens else '1k_requests'}_at_peak"],
        }
        if comparison.has_tokens:
            expected["per_m_tokens"] = per_m and per_m["value"]
        if comparison.has_prompts:
            expected["per_m_input_tokens"] = candidate["cost_per_m_input_tokens"]
        if comparison.scenario.traffic.users:
            expected["per_user"] = candidate["cost_per_user_month"]
        if len(comparison.workloads) > 1:
            expected |= {f"charge_{each['name']}": each["monthly_cost"] for each in candidate["workloads"]}
            idle = [row[3] for row in values.rows("Chargeback") if row[0] == name and row[1] != "All"]
            assert not result.usage or idle == [same(each["idle_cost"]) for each in candidate["workloads"]]
        if loaded := candidate["fully_loaded_monthly_cost"]:
            expected["fully_loaded"] = loaded["total"]
        assert {key: values.of(key, name) for key in expected} == {key: same(each) for key, each in expected.items()}
        assert rows[name][1:3] == (status_words(result), same(candidate["monthly_cost"]["total"]))
        if with_ranges and result.unit_cost and result.sizing.cautious:
            assert rows[name][4:6] == (same(result.unit_cost.low), same(result.unit_cost.high))
    if comparison.recommended:
        assert values["verdict"].startswith(f"{comparison.recommended} ")
        assert ("too close to call" in values["verdict"]) == comparison.too_close_to_call


def assert_cash_agrees(values, years):
    assert years.candidates
    if "Fleet by month" in values.sheets and len(years.winners) == 1:
        assert f"-month plan, {years.winners[0]} is cheapest" in values["verdict"]
    for plan in years.candidates:
        assert values.of("cash", plan.name) == same(plan.total_cash)
        by_year = [sum(month.cash for month in plan.months[at : at + 12]) for at in range(0, len(plan.months), 12)]
        cash_rows = [row[2 : 2 + len(by_year)] for row in values.rows("Cash flow") if row[0] == "Cash out"]
        assert tuple(map(same, by_year)) in cash_rows
        assert values.of("present_value", plan.name) == same(plan.present_value)
        assert values.of("net_present_value", plan.name) == same(None if plan.outgrown_in else plan.net_present_value)
        if any(month.purchases for month in plan.months):
            assert values.of("remaining_value", plan.name) == same(plan.remaining_value)
        for payback in years.paybacks[plan.name]:
            pair = f"{plan.name} {payback.against}"
            assert values.of("payback", pair) == (payback.month or "no payback")
            (row,) = (row for row in values.rows("Summary") if row[0] == f"{plan.name} against {payback.against}")
            assert ("falls behind again" in (row[3] or "")) == (payback.month is not None and not payback.lasts)
            assert values.of("payback_discounted", pair) == (payback.discounted_month or "no payback")


def assert_stored_values_are_right(stored, worked_out):
    assert stored.cells.keys() == worked_out.cells.keys()
    for place, value in stored.cells.items():
        if (other := worked_out.cells[place]) != value:
            assert other == approx(value, rel=1e-9, abs=1e-6), place
