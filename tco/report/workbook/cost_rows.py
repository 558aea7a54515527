"""The rows of the Costs sheet: only those that some candidate needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tco.cost.lines import CATEGORIES, FALLING, Item
from tco.report.ranking_table import cost_at_peak
from tco.report.workbook import styles
from tco.report.workbook.bills import LINES, QUANTITIES, items_of
from tco.report.workbook.contents import Contents
from tco.report.workbook.styles import BOLD, COUNT, DECIMAL, Style

_QUANTITY_NOTES = {
    "servers": "Bought whole: an unused slot is paid for",
    "reserved_hours": "Paid for all month, used or not",
    "kwh": "On servers already owned, only what the traffic adds",
}


@dataclass(frozen=True)
class Row:
    key: str
    label: str
    style: Style | None = None
    """None for a heading."""
    how: str = ""


def cost_rows(contents: Contents) -> Iterator[Row]:
    pools = [pool.candidate for result in contents.comparison.candidates for pool in result.pools]
    paid = [item for item in LINES if any(item in items_of(pool) for pool in pools)]
    rated = [item for item in LINES if any(item in items_of(pool, fully_loaded=True) for pool in pools)]
    money = styles.money(contents.currency)
    yield Row("status", "Status", styles.RIGHT | BOLD, "Only a candidate that passes is ranked")
    yield from _lines(paid, money)
    yield Row("", "Total")
    yield Row("total", "Total a month", money | BOLD, "Capex + opex")
    if any(items_of(pool) != items_of(pool, fully_loaded=True) for pool in pools):
        yield Row("fully_loaded", "Fully loaded", money, "As if the servers already owned were bought for this")
    yield from _per_unit(contents)
    yield Row("", "The total, by category")
    yield from (Row(category, category.capitalize(), money) for category in CATEGORIES)
    yield from _quantities(contents, rated)
    yield Row("", "Rates")
    for item in rated:
        line, style = LINES[item], styles.PRECISE if item in (*FALLING, "energy") else DECIMAL
        yield Row(f"{item} rate", f"{line.label.partition(',')[0]}, per {line.per}", style, line.rate_in_words)


def _lines(paid: Sequence[Item], money: Style) -> Iterator[Row]:
    def line(item: Item) -> Row:
        key = LINES[item].quantity
        return Row(f"{item} line", LINES[item].label, money, f"{QUANTITIES[key]} x rate" if key else "For the fleet")

    yield Row("", "Capital expenditure (capex)")
    if "capital" in paid:
        yield Row("purchase", "Paid up front (not in the total)", money | {"italic": True}, "Servers x price")
        yield line("capital")
    yield Row("capex", "Capex a month", money | styles.TOTAL)
    yield Row("", "Operating expenditure (opex)")
    yield from (line(item) for item in paid if item != "capital")
    yield Row("opex", "Opex a month", money | styles.TOTAL)


def _per_unit(contents: Contents) -> Iterator[Row]:
    comparison, results = contents.comparison, contents.comparison.candidates
    if comparison.has_tokens:
        how = "Output tokens of the requests that met the targets"
        yield Row("per_m_tokens", "Per million useful tokens", contents.unit_money | BOLD, how)
    per_1k = (cost.value for result in results if (cost := result.cost_per_1k_useful_requests))
    style = styles.money(contents.currency, styles.decimals_for(per_1k))
    yield Row("per_1k_requests", "Per thousand useful requests", style | BOLD, "Requests that met the targets")
    if comparison.scenario.traffic.users:
        yield Row("per_user", "Per user a month", styles.money(contents.currency), "The total, over traffic.users")
    if comparison.has_prompts:
        style = styles.money(contents.currency, styles.decimals_for(each.cost_per_m_input_tokens for each in results))
        yield Row("per_m_input_tokens", "Per million input tokens", style, "The whole bill, over their prompts")
    style = styles.money(contents.currency, styles.decimals_for(map(cost_at_peak, results)))
    unit = comparison.unit.replace("useful ", "")
    yield Row("at_peak", f"At peak, per {unit}", style, "One replica flat out, as vendors quote it. Not ranked")


def _quantities(contents: Contents, rated: Sequence[Item]) -> Iterator[Row]:
    comparison = contents.comparison
    yield Row("", "Quantities a month, from the simulation")
    yield Row("number", "Row of Simulation", COUNT, "The cheapest fleet at the chosen volume")
    yield Row("replicas", "Replicas", COUNT, "When autoscaled, the most at once")
    yield Row("spares", "Replicas held spare", COUNT, "An owned spare is a whole server, with all its replicas")
    for key, label in QUANTITIES.items():
        if any(LINES[item].quantity == key for item in rated):
            yield Row(key, label, COUNT if key == "servers" else DECIMAL, _QUANTITY_NOTES.get(key, ""))
    if any(pool.candidate.own and pool.power for result in comparison.candidates for pool in result.pools):
        yield Row("site_kwh", "kWh with PUE, owned servers", DECIMAL)
        if comparison.scenario.site.co2_kg_per_kwh is not None:
            yield Row("co2", "CO2, kg", COUNT)
    if any(result.cache_hit_share for result in comparison.candidates):
        yield Row("cache_hit_share", "Prompt tokens cached", styles.SHARE, "An API's share is assumed")
    yield Row("useful_requests", "Useful requests", COUNT)
    if comparison.has_prompts:
        yield Row("useful_input", "Useful input tokens", COUNT)
    if comparison.has_tokens:
        yield Row("useful_tokens", "Useful output tokens", COUNT)
