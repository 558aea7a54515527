"""The Cash flow sheet: a plan as formulas, with a column for each year and month, and a block for each candidate."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from tco.cost.cash_flow import whole_months
from tco.cost.energy import idle_kwh
from tco.cost.lines import FALLING, Item
from tco.report.wording import counted
from tco.report.workbook import styles
from tco.report.workbook.bills import LINES, items_of
from tco.report.workbook.book import Book, Cell, Column, span
from tco.report.workbook.contents import Contents
from tco.report.workbook.costs import Account, Costs
from tco.report.workbook.fleet_months import PEAK_KW, FleetMonths
from tco.report.workbook.formula import (
    Condition,
    Expr,
    Term,
    all_of,
    expr,
    if_error,
    index,
    join,
    least,
    match,
    modulo,
    most,
    plus,
    rounded,
    sum_if,
    sum_product,
    total,
    when,
)
from tco.report.workbook.inputs import Inputs
from tco.report.workbook.simulation import PASSES, Simulation
from tco.report.workbook.styles import Style, or_none
from tco.units import HOURS_PER_MONTH

NO_PAYBACK = "no payback"
_FIRST_YEAR_COLUMN, _MONTHS_A_YEAR = 2, 12
_NOTE = "Cash before tax, at the start of each month; money out is positive. Grey months lie beyond the horizon."
_WIDTHS = (50, 18)
_PRINT_SCALE, _PAGE_WIDTH = 58, 245

Row = list[Cell]


@dataclass(frozen=True)
class Payback:
    month: Cell
    is_undone: Condition
    """A later purchase puts owning behind again."""


@dataclass(frozen=True)
class _Servers:
    needed: Row
    delivered: Row
    held: Row
    purchases: Row
    resale: Row
    paid_early: Expr | None
    """What paying before month 1 adds to the present value."""


@dataclass(eq=False)
class Flow:
    """One candidate's block."""

    account: Account
    is_counted: Condition
    last_month: Expr
    """The last in which it passes."""
    totals: dict[str, Expr] = field(default_factory=dict)
    so_far: Row = field(default_factory=list)
    discounted_so_far: Row = field(default_factory=list)
    paybacks: dict[str, tuple[Payback, Payback]] = field(default_factory=dict)
    """By rival: before and after discounting."""


class CashFlow:
    def __init__(self, book: Book, contents: Contents, inputs: Inputs, simulation: Simulation, costs: Costs) -> None:
        self._inputs, self._count = inputs, contents.months_laid_out
        self._money = styles.money(contents.currency, contents.month_decimals, zero_as_dash=True)
        self._planned = FleetMonths(book, contents, inputs) if contents.plan.plans else None
        self._year_starts = range(0, self._count, _MONTHS_A_YEAR)
        widths = [*_WIDTHS, *[15] * len(self._year_starts), *[13] * self._count]
        self.sheet = sheet = book.sheet("Cash flow", _NOTE, widths, text_width=sum(_WIDTHS))
        sheet.banner(inputs.warning)
        months = [Column(number, styles.RIGHT | {"num_format": '"Month "0'}) for number in range(1, self._count + 1)]
        first = [Column(join("In ", inputs.currency), styles.TEXT), Column("Over the horizon", styles.RIGHT)]
        years = [Column(f"Year {number + 1}", styles.RIGHT) for number in range(len(self._year_starts))]
        self.months = sheet.header([*first, *years, *months])[-self._count :]
        self._calendar()
        self.flows: dict[str, Flow] = {}
        for name, account in costs.candidates.items():
            passes = [fleet.rows[0]["status"].value == PASSES for fleet in simulation.of(name)]
            if any(passes) and (self._planned is None or self._planned.has(name)):
                always = all(passes) and inputs.is_priced(pool.name for pool in account.result.pools) is True
                self.flows[name] = self._block(account, always or account.cells["status"].equals(PASSES))
        for ranking in contents.comparison.rankings:
            self._paybacks([flow for name, flow in self.flows.items() if name in ranking.names])
        if not self.flows:
            sheet.paragraph("No candidate passes at any simulated volume, so there is no cash flow.")
        sheet.skip()
        sheet.paragraph(
            "A purchase counts as the cash that it is, so the cost of capital plays no part here.", styles.QUIET
        )
        self._finish(whole_months(contents.finance.horizon_years))

    def _calendar(self) -> None:
        common, months = self._inputs.common, self.months
        horizon = least(most(rounded(common["horizon_years"] * 12, 0), 1), self._count)
        self.horizon = self.sheet.book.named(self._beside(self.sheet.row, horizon, styles.COUNT), "horizon_months")
        self._within = self._row(
            "Months in the horizon", lambda at: when(months[at] <= self.horizon, 1, 0), styles.COUNT
        )
        self._factor = self._row(
            "Discount factor", lambda at: 1 / (1 + common["discount_rate"]) ** ((months[at] - 1) / 12), styles.FACTOR
        )

        def rental_index(at: int) -> Expr:
            since_today = months[at] - 1 - modulo(months[at] - 1, common["contract_months"])
            return (1 - common["rental_fall_per_year"]) ** (since_today / 12)

        self._index = self._row("Rental and API prices, against today's", rental_index, styles.FACTOR)

    def _block(self, account: Account, is_counted: Condition) -> Flow:
        name = account.result.name
        items = [item for pool in account.pools for item in items_of(pool.candidate)]
        self.sheet.keep_together(6 + len(items) + 10 * items.count("capital"), _PAGE_WIDTH)
        heading = self.sheet.band(name)
        self.sheet.put(heading.row, 1, account.cells["status"], styles.BAND | styles.RIGHT)
        flow = Flow(account, is_counted, self._planned.last_month(name) if self._planned else expr(self._count))
        paid: list[Row] = []
        bought: list[tuple[Account, _Servers]] = []
        for pool in dict.fromkeys((*account.pools, account)):
            servers = self._servers(flow, pool) if "capital" in items_of(pool.candidate) else None
            if servers:
                paid += [servers.purchases, servers.resale]
                bought.append((pool, servers))
            paid += [self._line(flow, pool, item, servers) for item in items_of(pool.candidate) if item != "capital"]
        cash = self._row("Cash out", lambda at: plus(row[at] for row in paid), self._money | styles.TOTAL)
        flow.totals["cash"] = self._total(flow, cash, "cash", styles.TOTAL)
        flow.so_far = self._running("Cash out so far", cash)
        early = [servers.paid_early for _, servers in bought if servers.paid_early is not None]
        present = self._row(
            "Present value",
            lambda at: plus([cash[at] * self._factor[at], *early * (at == 0)]),
            self._money | styles.BOLD,
        )
        flow.totals["present_value"] = self._total(flow, present, "present_value", styles.BOLD)
        flow.discounted_so_far = self._running("Present value so far", present)
        if books := [self._depreciation(flow, *each) for each in bought]:
            left = plus(books) / (1 + self._inputs.common["discount_rate"]) ** (self.horizon / 12)
            row = self.sheet.add(["Book value at the horizon, discounted (not cash)"])[0].row
            cell = self._beside(row, or_none(is_counted, left), self._money)
            flow.totals["remaining_value"] = self.sheet.book.named(cell, "remaining_value", name)
        net = flow.totals["present_value"] - flow.totals["remaining_value"] if books else flow.totals["present_value"]
        row = self.sheet.add(["Present value, net of what the servers are still worth"], styles.BOLD)[0].row
        lasts = all_of(is_counted, flow.last_month >= self.horizon if self._planned else True)
        cell = self._beside(row, or_none(lasts, net), self._money | styles.BOLD)
        flow.totals["net_present_value"] = self.sheet.book.named(cell, "net_present_value", name)
        for pool in account.pools if self._planned else ():
            if pool.candidate.own and pool.pool and pool.pool.power:
                peak_kw = partial(self._quantity, flow, pool, PEAK_KW)
                self._row(_label(pool, "Peak kW, with PUE, as run"), peak_kw, styles.DECIMAL)
        return flow

    def _quantity(self, flow: Flow, pool: Account, key: str, at: int) -> Expr:
        return self._planned.quantity(flow.account, pool, key, at) if self._planned else pool.cells[key]

    def _servers(self, flow: Flow, pool: Account) -> _Servers:
        """A server is delivered in the month that first needs it, kept for its life, and replaced if still needed."""
        prices, sheet = self._inputs.prices[pool.candidate.name], self.sheet
        needed = self._row(
            _label(pool, "Servers needed"),
            lambda at: when(flow.is_counted, self._quantity(flow, pool, "servers", at), 0),
            styles.COUNT,
        )
        lead = pool.candidate.own.lead_time_months if pool.candidate.own else 0
        words = ("retired", "delivered" if lead else "bought", "held")
        rows = [sheet.add([_label(pool, f"Servers {word}")])[0].row for word in words]
        retired: Row = []
        bought: Row = []
        held: Row = []
        for at, month in enumerate(self.months):
            due = sum_if(span(self.months[:at]), month - _life_months(prices["life_years"]), span(bought)) if at else 0
            retired.append(sheet.put(rows[0], month.column, due, styles.COUNT))
            kept = held[-1] - retired[at] if at else expr(0)
            bought.append(sheet.put(rows[1], month.column, most(needed[at] - kept, 0), styles.COUNT))
            held.append(sheet.put(rows[2], month.column, kept + bought[at], styles.COUNT))
        ordered, paid_early = self._ordered(pool, bought, lead) if lead else (bought, None)
        purchases = self._amounts(
            flow, _label(pool, "Server purchases (capex)"), lambda at: ordered[at] * prices["price"]
        )
        resale = self._amounts(flow, _label(pool, "Less resale"), lambda at: 0 - retired[at] * prices["residual"])
        return _Servers(needed, bought, held, purchases, resale, paid_early)

    def _ordered(self, pool: Account, delivered: Row, lead: int) -> tuple[Row, Expr]:
        """Those that arrive within the horizon. Month 1 also has the orders placed before it, with their interest."""
        due = [servers * within for servers, within in zip(delivered, self._within, strict=True)]
        ordered = self._row(
            _label(pool, f"Servers ordered, with a lead time of {counted(lead, 'month')}"),
            lambda at: plus(due[at + lead if at else 0 : at + lead + 1]),
            styles.COUNT,
        )
        rate, price = self._inputs.common["discount_rate"], self._inputs.prices[pool.candidate.name]["price"]
        interest = plus(each * ((1 + rate) ** (expr(lead - at) / 12) - 1) for at, each in enumerate(due[:lead]))
        row = self.sheet.add([_label(pool, "Paying before month 1 adds, in present value")])[0].row
        return ordered, self._beside(row, interest * price, self._money)

    def _line(self, flow: Flow, pool: Account, item: Item, servers: _Servers | None) -> Row:
        """A server that was bought stays on, and idles, in a month that does not need it."""
        key, own, power = LINES[item].quantity, pool.candidate.own, pool.pool and pool.pool.power

        def amount(at: int) -> Expr:
            paid: Expr = pool.rates[item]
            if key:
                quantity = servers.held[at] if servers and key == "servers" else self._quantity(flow, pool, key, at)
                if key == "kwh" and self._planned and servers and own and power:
                    unneeded = servers.held[at] - servers.needed[at]
                    quantity += unneeded * idle_kwh(power, own.replicas_per_server * HOURS_PER_MONTH)
                paid = quantity * paid
            return when(flow.is_counted, paid * self._index[at] if item in FALLING else paid, 0)

        return self._amounts(flow, _label(pool, LINES[item].label), amount)

    def _depreciation(self, flow: Flow, pool: Account, servers: _Servers) -> Expr:
        """Gives the book value at the horizon."""
        prices = self._inputs.prices[pool.candidate.name]
        each = (prices["price"] - prices["residual"]) / _life_months(prices["life_years"])
        written_off = self._amounts(
            flow, _label(pool, "Depreciation, straight-line (not cash)"), lambda at: servers.held[at] * each
        )
        book = self._running(
            _label(pool, "Book value at the month's end"),
            [
                servers.delivered[at] * prices["price"] + servers.resale[at] - written_off[at]
                for at in range(self._count)
            ],
        )
        return self._beside(book[0].row, or_none(flow.is_counted, index(span(book), self.horizon)), self._money)

    def _paybacks(self, flows: Sequence[Flow]) -> None:
        for owner, rival in _pairs(flows):
            self.sheet.keep_together(7, _PAGE_WIDTH)
            self.sheet.band(f"Payback of {owner.account.result.name} against {rival.account.result.name}")
            plain = self._payback(owner, rival, owner.so_far, rival.so_far, "")
            discounted = self._payback(owner, rival, owner.discounted_so_far, rival.discounted_so_far, ", discounted")
            owner.paybacks[rival.account.result.name] = plain, discounted

    def _payback(self, owner: Flow, rival: Flow, owning: Row, renting: Row, suffix: str) -> Payback:
        both = all_of(owner.is_counted, rival.is_counted)
        end = least(self.horizon, owner.last_month, rival.last_month) if self._planned else self.horizon
        saved = self._row(f"Saved so far by owning{suffix}", lambda at: when(both, renting[at] - owning[at], 0))
        ahead = self._row(
            f"Payback month{suffix} (1 where owning is ahead)",
            lambda at: when(all_of(both, saved[at] >= 0, self.months[at] <= end), 1, 0),
            styles.COUNT,
        )
        month = or_none(both, if_error(match(1, span(ahead)), NO_PAYBACK))
        cell = self._beside(ahead[0].row, month, styles.COUNT | styles.BOLD)
        names = f"{owner.account.result.name} {rival.account.result.name}"
        cell = self.sheet.book.named(cell, f"payback{suffix}", names)
        return Payback(cell, if_error(total(span(ahead)) < end - cell + 1, 0))

    def _row(self, label: str, formula: Callable[[int], Term], style: Style | None = None) -> Row:
        style = style or self._money
        row = self.sheet.add([label], styles.emphasis(style))[0].row
        return [self.sheet.put(row, month.column, formula(at), style) for at, month in enumerate(self.months)]

    def _amounts(self, flow: Flow, label: str, formula: Callable[[int], Term]) -> Row:
        row = self._row(label, formula)
        self._total(flow, row)
        return row

    def _running(self, label: str, amounts: Sequence[Expr]) -> Row:
        row = self.sheet.add([label])[0].row
        cells: Row = []
        for month, amount in zip(self.months, amounts, strict=True):
            cells.append(self.sheet.put(row, month.column, cells[-1] + amount if cells else amount, self._money))
        return cells

    def _total(self, flow: Flow, row: Row, name: str = "", style: Style | None = None) -> Cell:
        """Over the horizon, and over each year's months within it."""

        def added(months: slice) -> Expr:
            return or_none(flow.is_counted, sum_product(span(row[months]) * span(self._within[months])))

        money = self._money | (style or {})
        for column, start in enumerate(self._year_starts, _FIRST_YEAR_COLUMN):
            self.sheet.put(row[0].row, column, added(slice(start, start + _MONTHS_A_YEAR)), money)
        cell = self._beside(row[0].row, added(slice(None)), money)
        return self.sheet.book.named(cell, name, flow.account.result.name) if name else cell

    def _beside(self, row: int, content: Term, style: Style) -> Cell:
        return self.sheet.put(row, 1, content, style)

    def _finish(self, printed_months: int) -> None:
        sheet, first, last = self.sheet, self._within[0], self.months[-1]
        worksheet, last_printed = sheet.worksheet, first.column + printed_months - 1
        beyond = first.address.removeprefix("$") + "=0"
        sheet.highlight(
            f"{first.address}:{last.address.rpartition('$')[0]}{sheet.row}", beyond, {"font_color": "#b4b9c0"}
        )
        worksheet.freeze_panes(first.row, _FIRST_YEAR_COLUMN)
        worksheet.repeat_rows(last.row)
        worksheet.repeat_columns(0, _FIRST_YEAR_COLUMN - 1)
        worksheet.print_area(0, 0, sheet.row - 1, max(last_printed, first.column + _MONTHS_A_YEAR - 1))
        worksheet.set_print_scale(_PRINT_SCALE)
        worksheet.set_v_pagebreaks(list(range(first.column, last_printed + 1, _MONTHS_A_YEAR)))


def _pairs(flows: Sequence[Flow]) -> Iterator[tuple[Flow, Flow]]:
    """Each candidate that buys servers, with each that owns none."""
    for owner in (flow for flow in flows if "remaining_value" in flow.totals):
        yield from ((owner, flow) for flow in flows if not any(pool.candidate.own for pool in flow.account.pools))


def _life_months(life_years: Expr) -> Expr:
    return most(rounded(life_years * 12, 0), 1)


def _label(pool: Account, label: str) -> str:
    return f"{label}: {pool.candidate.name}" if pool.is_part else label
