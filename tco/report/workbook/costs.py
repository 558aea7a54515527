"""The Costs sheet: a column for each candidate, in which every line is a quantity times a rate.

The rates, at its foot, are written first: they decide which simulated fleet gives the quantities.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tco.comparison.results import CandidateResult, PoolResult
from tco.cost.lines import CATEGORIES, Item
from tco.report.ranking_table import STATUS_WORDS
from tco.report.workbook import bills, styles
from tco.report.workbook.bills import LINES, PER_SERVER, items_of
from tco.report.workbook.book import Book, Cell, Column
from tco.report.workbook.contents import Contents
from tco.report.workbook.cost_rows import cost_rows
from tco.report.workbook.fleet_costs import FleetCosts, Rates, unit_cost
from tco.report.workbook.formula import Condition, Expr, Term, all_of, is_number, join, plus, total, when
from tco.report.workbook.inputs import Inputs
from tco.report.workbook.measurements import Peak
from tco.report.workbook.simulation import PASSES, Simulation
from tco.report.workbook.styles import Style, or_none
from tco.scenario.candidate import Candidate
from tco.units import HOURS_PER_MONTH, SECONDS_PER_HOUR


@dataclass(eq=False)
class Account:
    """One column: a candidate, or a pool of the hybrid to its left."""

    result: CandidateResult
    candidate: Candidate
    pool: PoolResult | None
    """None for a hybrid as a whole."""
    column: int
    is_part: bool = False
    parts: list["Account"] = field(default_factory=list)
    rates: dict[Item, Cell] = field(default_factory=dict)
    cells: dict[str, Cell] = field(default_factory=dict)
    """By the key of a row."""
    has_cost: Condition = True

    @property
    def pools(self) -> Sequence["Account"]:
        return self.parts or [self]

    def amount(self, item: Item, **quantities: Expr) -> Expr:
        key = LINES[item].quantity
        return {**self.cells, **quantities}[key] * self.rates[item] if key else self.rates[item]


class Costs:
    def __init__(self, book: Book, contents: Contents, inputs: Inputs) -> None:
        self._contents, self._inputs = contents, inputs
        self._accounts = _accounts(contents.comparison.candidates)
        self.candidates = {each.result.name: each for each in self._accounts if not each.is_part}
        columns = [
            Column(join("A month, in ", inputs.currency), styles.TEXT, 44),
            *(
                Column(f"of which {each.candidate.name}" if each.is_part else each.candidate.name, styles.RIGHT, 19)
                for each in self._accounts
            ),
            Column("How it is worked out", styles.AFTER_FIGURES, 58),
        ]
        note = join(
            "Live formulas for ",
            styles.whole_in_words(inputs.requests),
            f" {contents.volume_unit}. ",
            "Each line is a quantity times a rate, both further down. A month is 730 hours.",
        )
        self.sheet = sheet = book.table_sheet("Costs", note, columns)
        sheet.banner(inputs.warning)
        self._rows: dict[str, tuple[int, Style]] = {}
        for row in cost_rows(contents):
            if row.style is None:
                sheet.band(row.label)
                continue
            number = sheet.add([row.label, *[None] * len(self._accounts)], styles.emphasis(row.style))[0].row
            sheet.cell(number, len(columns) - 1, row.how, styles.QUIET)
            self._rows[row.key] = number, row.style
        for account in self._accounts:
            prices = inputs.prices[account.candidate.name]
            for item in items_of(account.candidate, fully_loaded=True):
                rate = bills.per_replica(item, bills.rate(item, prices, inputs.common), account.candidate)
                account.rates[item] = self._put(account, f"{item} rate", rate)
        sheet.fit_one_page()

    @property
    def rates(self) -> dict[str, Rates]:
        return {account.candidate.name: account.rates for account in reversed(self._accounts)}

    def fill(
        self, simulation: Simulation, priced: FleetCosts, chosen: Mapping[str, Expr], peaks: Mapping[str, Peak]
    ) -> None:
        """`chosen` is each candidate's row of Simulation."""
        for name, account in self.candidates.items():
            number = self._put(account, "number", chosen[name])
            is_priced = self._inputs.is_priced(pool.name for pool in account.result.pools)
            for place, pool in enumerate(account.pools):
                self._quantities(
                    pool, self._put(pool, "number", number + place) if pool.is_part else number, simulation, priced
                )
            self._outcome(account, is_priced, simulation)
            has_fleets = [fleet.usage is not None for fleet in simulation.of(name)]
            has_fleet = all(has_fleets) or (any(has_fleets) and is_number(priced.look_up("total", number)))
            for each in (*account.parts, account):
                each.has_cost = all_of(has_fleet, is_priced)
                self._money(each)
            self._per_unit(account, peaks.get(name), is_priced)
            self._memo(account, simulation)

    @property
    def _units(self) -> list[tuple[str, str]]:
        """The row of each cost per unit, with the row of the useful work that it divides by."""
        comparison = self._contents.comparison
        return [
            ("per_1k_requests", "useful_requests"),
            *[("per_m_input_tokens", "useful_input")] * comparison.has_prompts,
            *[("per_m_tokens", "useful_tokens")] * comparison.has_tokens,
        ]

    def _put(self, account: Account, key: str, content: Term, is_named: bool = False) -> Cell:
        row, style = self._rows[key]
        cell = self.sheet.put(row, account.column, content, style | (styles.QUIET if account.is_part else {}))
        if is_named and not account.is_part:
            cell = self.sheet.book.named(cell, key, account.candidate.name)
        account.cells[key] = cell
        return cell

    def _quantities(self, pool: Account, number: Cell, simulation: Simulation, priced: FleetCosts) -> None:
        keys = [LINES[item].quantity for item in pool.rates]
        for key in dict.fromkeys(filter(None, (*keys, *["replicas", "spares"] * (not pool.candidate.api)))):
            self._put(pool, key, (priced if key.endswith("_hours") else simulation).look_up(key, number))

    def _outcome(self, account: Account, is_priced: Condition, simulation: Simulation) -> None:
        number = account.cells["number"]
        status = simulation.look_up("status", number)
        unpriced = when(status.equals(PASSES), STATUS_WORDS["unpriced"], status)
        self._put(account, "status", when(is_priced, status, unpriced), is_named=True)
        for _, key in self._units:
            self._put(account, key, simulation.look_up(key, number))
        if "cache_hit_share" in self._rows:
            self._put(account, "cache_hit_share", simulation.look_up("cache_hit_share", number))
        for key in ("replicas", "spares") if account.parts else ():
            self._put(account, key, total(*(part.cells[key] for part in account.parts if key in part.cells)))

    def _money(self, account: Account) -> None:
        amounts: dict[Item, Cell] = {}
        for item in LINES:
            terms = [part.cells[item + " line"] for part in account.parts if item + " line" in part.cells]
            own = [account.amount(item)] if item in items_of(account.candidate) else []
            if terms or own:
                amounts[item] = self._put(account, f"{item} line", or_none(account.has_cost, plus([*terms, *own])))

        def add_up(key: str, items: Sequence[Item]) -> Cell:
            return self._put(
                account, key, or_none(account.has_cost, plus(map(amounts.__getitem__, items))), is_named=True
            )

        capex = add_up("capex", [item for item in amounts if item == "capital"])
        opex = add_up("opex", [item for item in amounts if item != "capital"])
        self._put(account, "total", or_none(account.has_cost, capex + opex), is_named=True)
        for category in CATEGORIES:
            add_up(category, [item for item in amounts if bills.category_of(item) == category])

    def _per_unit(self, account: Account, peak: Peak | None, is_priced: Condition) -> None:
        has_tokens, cells = self._contents.comparison.has_tokens, account.cells
        for key, useful in self._units:
            cost = unit_cost(cells["total"], cells[useful], useful != "useful_requests")
            self._put(account, key, or_none(all_of(account.has_cost, cells[useful] > 0), cost), is_named=True)
        cells["unit_cost"] = cells["per_m_tokens" if has_tokens else "per_1k_requests"]
        if (other := cells.get("per_1k_requests" if has_tokens else "per_m_input_tokens")) is not None:
            cells["other_unit"] = other
        if "per_user" in self._rows:
            users = self._inputs.common["users"]
            self._put(account, "per_user", or_none(account.has_cost, cells["total"] / users), is_named=True)
        at_peak: Term = styles.NONE
        if peak and peak.per_s.value:
            hourly = _peak_hourly(account, peak)
            at_peak = or_none(is_priced, unit_cost(hourly, peak.per_s * SECONDS_PER_HOUR, has_tokens))
        self._put(account, "at_peak", at_peak, is_named=True)

    def _memo(self, account: Account, simulation: Simulation) -> None:
        common, owned = self._inputs.common, [pool for pool in account.pools if pool.candidate.own]
        if bought := [pool for pool in owned if "capital" in items_of(pool.candidate)]:
            spent = plus(pool.cells["servers"] * self._inputs.prices[pool.candidate.name]["price"] for pool in bought)
            self._put(account, "purchase", or_none(account.has_cost, spent), is_named=True)
        if sunk := [pool for pool in owned if "capital" in pool.rates and pool not in bought]:
            more = [pool.amount(item) for pool in sunk for item in PER_SERVER]
            for pool in sunk:
                idle = simulation.look_up("whole_kwh", pool.cells["number"]) - pool.cells["kwh"]
                more.append(pool.amount("energy", kwh=idle))
            loaded = plus([account.cells["total"], *more])
            self._put(account, "fully_loaded", or_none(account.has_cost, loaded), is_named=True)
        if owned and all(pool.pool and pool.pool.power for pool in owned):
            kwh = self._put(account, "site_kwh", total(*(pool.cells["kwh"] for pool in owned)) * common["pue"])
            if "co2_kg_per_kwh" in common:
                self._put(account, "co2", kwh * common["co2_kg_per_kwh"])


def _peak_hourly(account: Account, peak: Peak) -> Expr:
    """One replica flat out, as `pricing.peak_cost` has it."""
    rates, software = account.rates, account.rates["software"]
    if not account.candidate.own:
        return rates["on_demand"] + (software + rates["extras"]) / HOURS_PER_MONTH
    per_server = [rates[item] for item in items_of(account.candidate) if item in PER_SERVER]
    monthly = software + plus(per_server) / peak.replicas_per_server if per_server else software
    return monthly / HOURS_PER_MONTH + peak.watts / 1000 * rates["energy"]


def _accounts(results: Sequence[CandidateResult]) -> list[Account]:
    accounts: list[Account] = []
    for result in results:
        if not result.candidate.hybrid:
            accounts.append(Account(result, result.pools[0].candidate, result.pools[0], len(accounts) + 1))
            continue
        first = len(accounts) + 2
        parts = [Account(result, pool.candidate, pool, at, is_part=True) for at, pool in enumerate(result.pools, first)]
        accounts += [Account(result, result.candidate, None, first - 1, parts=parts), *parts]
    return accounts
