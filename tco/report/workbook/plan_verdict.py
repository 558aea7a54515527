"""Who is cheapest over the plan, as a formula, so that it follows the edited inputs."""

from tco.report.workbook.cash_flow import CashFlow
from tco.report.workbook.contents import Contents
from tco.report.workbook.formula import Expr, Term, expr, fixed, is_number, join, least, plus, when
from tco.report.workbook.inputs import Inputs
from tco.report.workbook.styles import money_in_words
from tco.report.workbook.workings import Standings


def plan_verdict(standings: Standings, cash_flow: CashFlow, contents: Contents, inputs: Inputs) -> Term:
    """It follows today's verdict. Of equals, the one ranked first as run is named."""
    names = dict(zip((each.result.name for each in standings.accounts), standings.columns["name"], strict=True))
    flows = {name: cash_flow.flows[name] for name in standings.ranking.names if name in cash_flow.flows}
    if not flows or contents.comparison.scenario.finance is None:
        return ""
    values = {name: flow.totals["net_present_value"] for name, flow in flows.items()}
    lowest, winner = least(*values.values()), expr("-")
    for name in reversed(values):
        winner = when(values[name].equals(lowest), names[name], winner)
    plan = join(" Over the ", fixed(cash_flow.horizon, 0), "-month plan, ")
    amount: Expr = money_in_words(lowest, contents.month_decimals, inputs.currency)
    won = join(winner, " is cheapest, at ", amount, " in present value, net of what the servers are still worth.")
    return join(
        plan, when(plus(when(is_number(value), 1, 0) for value in values.values()) > 0, won, "no candidate lasts.")
    )
