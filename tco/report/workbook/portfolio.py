"""A portfolio as a workbook. Its prices are live; the placement is the solver's, and stays as it is."""

from collections.abc import Mapping
from dataclasses import dataclass

from tco.analyses.portfolio.results import Layout, Machine, Option, Portfolio
from tco.report.portfolio import stated_limits, unplaced
from tco.report.sentences import sentence
from tco.report.workbook import styles
from tco.report.workbook.book import Book, Cell, Column, Sheet, span
from tco.report.workbook.formula import Expr, plus, total, when

_SHEETS = ("Portfolio", "Machines", "Placement")


@dataclass(frozen=True)
class _Costed:
    monthly: Cell
    own_monthly: Mapping[Option, Cell]


def portfolio_workbook(portfolio: Portfolio) -> bytes:
    layout, currency = portfolio.layout, portfolio.currency
    book = Book("Portfolio", _SHEETS if layout else _SHEETS[:1])
    summary = book.sheet("Portfolio", f"Money is in {currency} a month. Yellow cells may be changed.", [62, 16, 30])
    summary.paragraph(f"When it was placed: {sentence(portfolio.verdict)}", styles.BOLD)
    if layout:
        layouts = {"Placement": layout} | ({"All-GPU": portfolio.all_gpu} if portfolio.all_gpu else {})
        machines = _machines(book, layouts, currency)
        placed = _placement(book, "Placement", layout, machines["Placement"], {}, currency)
        all_gpu = portfolio.all_gpu and _placement(
            book, "All-GPU", portfolio.all_gpu, machines["All-GPU"], placed.own_monthly, currency
        )
        _totals(summary, portfolio, placed.monthly, all_gpu.monthly if all_gpu else None)
        _shared(book, layouts)
    notes = {
        "Limits": [f"At most {limits}."] if (limits := stated_limits(portfolio)) else [],
        "Not placed": [f"{name}: {reason}" for name, reason in unplaced(portfolio).items()],
        "Assumptions": list(map(sentence, portfolio.assumptions)),
        "Warnings": [f"{sentence(notice)} [{notice.code}]" for notice in portfolio.notices],
    }
    for heading, lines in notes.items():
        if lines:
            summary.heading(heading)
        for line in lines:
            summary.paragraph(line)
    return book.close()


def _totals(sheet: Sheet, portfolio: Portfolio, placed: Cell, all_gpu: Cell | None) -> None:
    sheet.skip()
    amount = styles.money(portfolio.currency)
    sheet.header([Column("Total", styles.TEXT), Column("Per month", amount), Column("", styles.AFTER_FIGURES)])
    totals = [sheet.add(["This placement", placed], styles.BOLD)[1]]
    if all_gpu is not None:
        totals.append(sheet.add(["All-GPU, pooled by the same rules", all_gpu])[1])
        saving = sheet.add(["Saving", totals[1] - totals[0]], styles.TOTAL)[1]
        share = when(totals[1] > 0, saving / totals[1], styles.NONE)
        sheet.put(sheet.add(["Saving, as a share of all-GPU"])[0].row, 1, share, styles.SHARE)
    for label, apart in (("Each model apart", portfolio.apart), ("All-GPU, each apart", portfolio.all_gpu_apart)):
        if apart is not None:
            sheet.add([label, apart, "at the prices of the run"], styles.QUIET)
    moved = plus((each - each.value) ** 2 for each in totals)
    stale = "A price has changed, so another placement may now be cheaper. Run tco portfolio again with it."
    sheet.banner(when(moved > 1e-6, stale, styles.BLANK))


def _machines(book: Book, layouts: Mapping[str, Layout], currency: str) -> dict[str, dict[Machine, Expr]]:
    """For each layout, what one slot in use costs on each machine."""
    amount = styles.money(currency)
    columns = [Column("Machine", styles.TEXT, 44), Column("Each, per month", amount), Column("Slots", styles.COUNT, 8)]
    for name in layouts:
        columns += [
            Column(f"{name}: machines", styles.COUNT),
            Column(f"{name}: slots in use", styles.COUNT),
            Column(f"{name}: per month", amount, 15),
        ]
    note = "A machine's cost is its rent or, when owned, its hardware and idle energy. A slot holds one replica."
    sheet = book.table_sheet("Machines", note, columns)
    held = {name: {each.machine: each for each in layout.holdings} for name, layout in layouts.items()}
    per_slot: dict[str, dict[Machine, Expr]] = {name: {} for name in layouts}
    for machine in dict.fromkeys(machine for holdings in held.values() for machine in holdings):
        row = sheet.add([machine.label, None, machine.slots])[0].row
        each = book.named(sheet.cell(row, 1, machine.monthly, styles.EDITABLE), "monthly", machine.label)
        for first, name in zip(range(3, len(columns), 3), layouts, strict=True):
            if holding := held[name].get(machine):
                count, used = sheet.cell(row, first, holding.count), sheet.cell(row, first + 1, holding.slots_used)
                per_slot[name][machine] = sheet.cell(row, first + 2, count * each) / used
    return per_slot


def _placement(
    book: Book, name: str, layout: Layout, per_slot: Mapping[Machine, Expr], known: Mapping[Option, Cell], currency: str
) -> _Costed:
    """An option whose own costs are `known` from another sheet refers to them there."""
    amount = styles.money(currency)
    columns = [
        Column("Model", styles.TEXT, 26),
        Column("Candidate", styles.TEXT, 20),
        Column("Machine", styles.TEXT, 30),
        Column("Replicas", styles.COUNT, 9),
        Column("Replicas held spare", styles.COUNT, 11),
        Column("Shared replica", styles.GENERAL, 9),
        Column("Slots", styles.DECIMAL, 9),
        Column("Its part of the machines", amount, 15),
        Column("Own costs", amount, 15),
        Column("Per month", amount, 15),
        Column("Useful output tokens", styles.COUNT, 17),
        Column("Per million useful tokens", styles.money(currency, 3), 14),
    ]
    note = "Own costs are operations, software and energy above idle; with no machine named, the whole bill."
    sheet = book.table_sheet(name, note, columns)
    own_monthly, monthly = {}, []
    for each in layout.placements:
        option, result, machine = each.option, each.option.result, each.option.machine
        about = [option.model.name, result.name, machine.label if machine else styles.NONE]
        slots = sheet.add([*about, result.replicas or 0, result.spare_replicas, each.shared_replica, each.slots])[-1]
        part = sheet.cell(slots.row, 7, slots * per_slot[machine] if machine else 0.0)
        if option in known:
            own_monthly[option] = sheet.cell(slots.row, 8, known[option])
        else:
            own_monthly[option] = sheet.cell(slots.row, 8, option.own_monthly, styles.EDITABLE)
        monthly.append(sheet.cell(slots.row, 9, part + own_monthly[option]))
        if result.useful_output_tokens:
            sheet.cell(slots.row, 11, monthly[-1] / sheet.cell(slots.row, 10, result.useful_output_tokens) * 1e6)
    return _Costed(sheet.add(["Total", *[None] * 8, total(span(monthly)), None, None], styles.TOTAL)[9], own_monthly)


def _shared(book: Book, layouts: Mapping[str, Layout]) -> None:
    if not any(layout.shared for layout in layouts.values()):
        return
    columns = [
        Column("In", styles.TEXT, 12),
        Column("Shared replica", styles.GENERAL, 9),
        Column("Machine", styles.AFTER_FIGURES, 30),
        Column("Models", styles.TEXT, 56),
        Column("Memory taken, GB", styles.DECIMAL),
        Column("Memory, GB", styles.DECIMAL),
        Column("Busy", styles.SHARE, 9),
        Column("May be", styles.SHARE, 9),
    ]
    sheet = book.table_sheet("Sharing", "An estimate for the busy hour: no shared device was simulated.", columns)
    for name, layout in layouts.items():
        for number, each in enumerate(layout.shared, start=1):
            figures = (each.memory_gb, each.machine.memory_gb, each.busy, each.tolerance)
            sheet.add([name, number, each.machine.label, ", ".join(each.models), *figures])
