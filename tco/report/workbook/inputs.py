"""The Inputs sheet: every price and assumption as a named cell, checked against the value that the run used."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from tco.report.ranking_table import price_source
from tco.report.sentences.verdict import PRICE_UNITS
from tco.report.workbook import input_fields as fields
from tco.report.workbook import styles
from tco.report.workbook.book import Book, Cell, Column, Sheet, span
from tco.report.workbook.contents import Contents
from tco.report.workbook.formula import Condition, Expr, all_of, count_if, if_error, index, is_number, match, when
from tco.report.workbook.input_fields import Field
from tco.report.workbook.styles import BLANK, Style
from tco.scenario.candidate import Candidate
from tco.scenario.changes import stated

Prices = Mapping[str, Cell]
"""By the last part of the scenario key."""

_EDITED, _INVALID, _RERUN = "edited", "invalid", "rerun needed"
_STATED = "Stated"
_NOTE = (
    "Change any yellow cell: costs, ranking, verdict and cash flow follow. Grey cells went into the simulation; to "
    "change one, edit the scenario and run it again. A stated value comes from the scenario or the command line."
)
_AS_RUN_NOTE = "The inputs of the run. Inputs is checked against them, so leave them as they are."
_AS_RUN_COLUMNS = (Column("Name in formulas", styles.TEXT, 70), Column("Value", styles.GENERAL, 40))
_COLUMNS = (
    Column("Input", styles.TEXT, 54),
    Column("Value", styles.GENERAL, 16),
    Column("Unit", styles.AFTER_FIGURES, 28),
    Column("Source", styles.TEXT, 35),
    Column("Was, if edited", styles.GENERAL | styles.QUIET, 15),
    Column("Check", styles.AFTER_FIGURES | styles.BOLD, 15),
    Column("Name in formulas", styles.QUIET, 44),
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Inputs:
    volume: Cell
    """The place of the chosen volume among those simulated, from 1."""
    plan: Cell
    """That of the chosen volume and growth, among the plans over years."""
    multiple: Cell
    requests: Cell
    currency: Cell
    common: Prices
    """The site's and finance's."""
    prices: Mapping[str, Prices]
    """By candidate."""
    invalid: Cell
    price_edits: Cell
    simulation_edits: Cell

    def is_priced(self, pools: Iterable[str]) -> Condition:
        rates = [self.prices[name]["hourly"] for name in pools if "hourly" in self.prices[name]]
        return all_of(*(is_number(rate) for rate in rates if rate.value == fields.NO_PRICE))

    @property
    def is_edited(self) -> Expr:
        return self.invalid + self.price_edits + self.simulation_edits > 0

    @property
    def warning(self) -> Expr:
        """For a sheet that follows the inputs."""
        rerun = "Rerun needed: a grey cell on Inputs was changed, and these figures do not follow it."
        invalid = "Do not use these figures: a cell on Inputs is marked invalid."
        return when(self.invalid > 0, invalid, when(self.simulation_edits > 0, rerun, BLANK))

    @property
    def stale_warning(self) -> Expr:
        """For a sheet of values."""
        return when(
            self.is_edited, "Rerun needed: Inputs have changed, and this sheet still shows the original run.", BLANK
        )


def write_inputs(book: Book, contents: Contents, most_months: int) -> Inputs:
    sheet, comparison = book.table_sheet("Inputs", _NOTE, _COLUMNS), contents.comparison
    form = _Form(sheet, contents)
    first = sheet.band("Volume").row
    chosen_rows = sheet.skip(2)
    site = comparison.scenario.site
    of_site = [fields.ELECTRICITY, *[fields.PUE] * (not site.max_kw), *[fields.CO2] * (site.co2_kg_per_kwh is not None)]
    common = form.section("Site (only owned servers pay for energy)", of_site)
    prices = {
        each.name: form.section(_title(each), list(fields.price_fields(each)), each.name)
        for each in comparison.scenario.candidates
    }
    last_price = sheet.row - 1
    finance = [fields.horizon(most_months), fields.DISCOUNT_RATE, fields.RENTAL_FALL]
    common |= form.section("Cash flow", [*finance, fields.CONTRACT] if contents.is_steady else finance)
    growth_row = sheet.skip(bool(contents.plan.plans))
    sheet.band("Simulated: a change needs a rerun")
    currency = form.simulated("currency", contents.currency, "a label; nothing is converted")
    if site.max_kw:  # The two decide how many servers fit.
        form.simulated("site.max_kw", site.max_kw, "kW of owned servers, with PUE")
        common[fields.PUE.name] = form.simulated(fields.PUE.key, site.pue, fields.PUE.unit)
    for key, value, unit in fields.simulated_inputs(comparison):
        if key not in form.keys and key != "finance.growth_per_year":
            form.simulated(key, value, unit)
    if fields.CONTRACT.key not in form.keys:
        form.simulated(fields.CONTRACT.key, contents.finance.contract_months, fields.CONTRACT.unit)
    if "traffic.users" in form.keys:
        common["users"] = form.keys["traffic.users"]
    common.setdefault(fields.CONTRACT.name, form.keys[fields.CONTRACT.key])
    last = sheet.row - 1
    multiple, volume, requests = _volume(sheet, contents, chosen_rows)
    plan = volume
    if contents.plan.plans:
        common["growth_per_year"], plan = _growth(sheet, contents, growth_row, volume)

    def count(label: str, name: str, word: str, last_row: int) -> Cell:
        checks = Expr(f"F{first + 1}:F{last_row + 1}", ("",))  # As written, nothing is edited.
        return book.named(sheet.add([label, count_if(checks, word), "cells", "Counted"])[1], name)

    sheet.band("Changes since the run")
    inputs = Inputs(
        volume=volume,
        plan=plan,
        multiple=multiple,
        requests=requests,
        currency=currency,
        common=common,
        prices=prices,
        price_edits=count("Volume and prices edited", "price_edits", _EDITED, last_price),
        simulation_edits=count("Simulated inputs edited", "simulation_edits", _RERUN, last),
        invalid=count("Invalid inputs", "invalid_inputs", _INVALID, last),
    )
    is_wrong = f'OR(F{first + 1}="{_INVALID}",F{first + 1}="{_RERUN}")'
    sheet.highlight(f"F{first + 1}:F{last + 1}", is_wrong, styles.ALARM)
    sheet.banner(inputs.warning)
    sheet.worksheet.print_area(0, 0, sheet.row - 1, len(_COLUMNS) - 2)
    return inputs


def _title(candidate: Candidate) -> str:
    if candidate.own and candidate.own.sunk:
        return f"{candidate.name} (already owned: the server's costs count only when fully loaded)"
    return candidate.name + (" (a pool of a hybrid)" if candidate.pool_only else "")


def _volume(sheet: Sheet, contents: Contents, row: int) -> tuple[Cell, Cell, Cell]:
    """The drop-down, at the top, and the list that it draws on, at the foot."""
    book, unit = sheet.book, contents.volume_unit
    sheet.band("Volumes simulated in advance")
    multiples, requests = [], []
    for volume in contents.volumes:
        row_of_list = sheet.skip()
        multiples.append(sheet.put(row_of_list, 0, volume.multiple, {"align": "left"}))
        requests.append(sheet.cell(row_of_list, 1, volume.requests, styles.figure(volume.requests)))
        sheet.cell(row_of_list, 2, unit)
    end, sheet.row = sheet.row, row
    sheet.add(["Volume (pick from the list)", None, "times the plan", "Simulated in advance"])
    multiple = book.named(sheet.cell(row, 1, 1, styles.EDITABLE), "volume")
    found = match(multiple, span(multiples))
    sheet.cell(row, 4, when(multiple.equals(1), BLANK, 1))
    sheet.cell(row, 5, when(is_number(found), when(multiple.equals(1), BLANK, _EDITED), _INVALID))
    sheet.cell(row, 6, multiple.text)
    rule = {"validate": "list", "source": f"={multiples[0].address}:{multiples[-1].address}", "ignore_blank": False}
    message = "Only these volumes were simulated. For another, run the scenario again."
    sheet.worksheet.data_validation(row, 1, row, 1, rule | {"error_message": message})
    sheet.row = end
    plan = contents.volumes.index(contents.plan) + 1
    place = book.named(sheet.add(["Place of the chosen volume", if_error(found, plan)])[1], "volume_place")
    for column, text in ((0, "That is"), (2, unit), (3, "Follows the list")):
        sheet.cell(row + 1, column, text)
    chosen = sheet.cell(row + 1, 1, index(span(requests), place), styles.figure(contents.volumes[0].requests))
    return multiple, place, book.named(chosen, "volume_requests")


def _growth(sheet: Sheet, contents: Contents, row: int, volume: Cell) -> tuple[Cell, Cell]:
    """The drop-down, among the cash flow's inputs, and the list that it draws on, at the foot."""
    growths, stated = list(contents.plan.plans), contents.finance.growth_per_year
    sheet.band("Growth rates worked out in advance")
    listed = [sheet.put(sheet.skip(), 0, each, styles.FINE_SHARE | {"align": "left"}) for each in growths]
    as_run = listed[growths.index(stated)]
    for column, text in ((0, "Traffic growth (pick from the list)"), (2, "a year"), (3, "Worked out in advance")):
        sheet.cell(row, column, text)
    growth = sheet.book.named(sheet.cell(row, 1, stated, styles.FINE_SHARE | styles.EDITABLE), "growth_per_year")
    found = match(growth, span(listed))
    sheet.cell(row, 4, when(growth.equals(as_run), BLANK, as_run), styles.FINE_SHARE)
    sheet.cell(row, 5, when(is_number(found), when(growth.equals(as_run), BLANK, _EDITED), _INVALID))
    sheet.cell(row, 6, growth.text)
    rule = {"validate": "list", "source": f"={listed[0].address}:{listed[-1].address}", "ignore_blank": False}
    message = "Only these growth rates were worked out. For another, run the scenario again."
    sheet.worksheet.data_validation(row, 1, row, 1, rule | {"error_message": message})
    place = (volume - 1) * len(growths) + if_error(found, growths.index(stated) + 1)
    return growth, sheet.book.named(sheet.add(["Place of the chosen volume and growth", place])[1], "plan_place")


class _Form:
    def __init__(self, sheet: Sheet, contents: Contents) -> None:
        self.sheet, self.comparison = sheet, contents.comparison
        self.scenario = contents.comparison.scenario.model_copy(update={"finance": contents.finance})
        self.keys: dict[str, Cell] = {}
        self._as_run = sheet.book.table_sheet("As run", _AS_RUN_NOTE, _AS_RUN_COLUMNS)

    def section(self, title: str, of_section: Sequence[Field], owner: str = "") -> dict[str, Cell]:
        self.sheet.band(title)
        cells: dict[str, Cell] = {}
        for field in of_section:
            cells[field.name] = self._editable(field, owner, cells["price"] if field.name == "residual" else None)
        return cells

    def simulated(self, key: str, value: float | str, unit: str) -> Cell:
        style = styles.WRAP if isinstance(value, str) else styles.COUNT if value >= 1000 else styles.GENERAL
        row = self.sheet.add([key, None, unit, self._source(key)])[0].row
        cell = self.sheet.cell(row, 1, value, style | styles.FIXED_BY_THE_RUN)
        self.keys[key] = cell = self.sheet.book.named(cell, key)
        self.sheet.cell(row, 5, when(self._is_as_run(cell, style), BLANK, _RERUN))
        return cell

    def _editable(self, field: Field, owner: str, ceiling: Cell | None) -> Cell:
        sheet, scenario = self.sheet, self.scenario
        key = f"candidate.{owner}.{field.key}" if owner else field.key
        value: object = scenario.named(owner) if owner else scenario
        for part in field.key.split("."):
            value = getattr(value, part, None)
        shown = value if isinstance(value, int | float) else field.unstated
        source = self._source(field.key, owner) if shown != fields.NO_PRICE else "Type one to have it ranked"
        source += f": {field.key}" if source == _STATED else ""
        if owner and field.key in PRICE_UNITS and _is_stated(stated(scenario.named(owner)), field.key):
            source = price_source(scenario.named(owner)) or source
        label = f"{field.label}: {owner}" if owner else field.label
        row = sheet.add([label, None, field.unit.format(scenario.currency), source])[0].row
        cell = sheet.book.named(sheet.cell(row, 1, shown, field.style | styles.EDITABLE), field.name, owner)
        most = field.most if ceiling is None else ceiling
        is_valid = all_of(is_number(cell), cell >= field.least, True if most is None else cell <= most)
        is_as_run = self._is_as_run(cell, field.style)
        if isinstance(shown, str):
            sheet.cell(row, 5, when(is_as_run, BLANK, when(is_valid, _EDITED, _INVALID)))
        else:
            sheet.cell(row, 5, when(is_valid, when(is_as_run, BLANK, _EDITED), _INVALID))
            sheet.worksheet.data_validation(row, 1, row, 1, _limits(field))
        self.keys[key] = cell
        return cell

    def _is_as_run(self, cell: Cell, style: Style) -> Expr:
        """The run's value is kept on another sheet, where it cannot be typed over in place of the input."""
        kept = self._as_run.cell(self._as_run.add([cell.text])[0].row, 1, cell.value, style)
        self.sheet.cell(cell.row, 4, when(cell.equals(kept), BLANK, kept), style)
        self.sheet.cell(cell.row, 6, cell.text)
        return cell.equals(kept)

    def _source(self, key: str, owner: str = "") -> str:
        as_given, resolved = self.comparison.stated, self.comparison.scenario
        if owner:
            if _is_stated(stated(as_given.named(owner)), key):
                return _STATED
            if _is_stated(stated(resolved.named(owner)), key):
                return "The catalog" if resolved.named(owner).priced_on else "hourly_cost in its measurements"
        elif (
            key.startswith("candidate.")
            or (key.startswith("workload.") and self._in_a_workload(key))
            or _is_stated(stated(as_given), key)
        ):
            return _STATED
        is_cost = key.endswith(("_per_month", "support_per_year", "electricity_per_kwh"))
        return "Left out, so zero" if is_cost else "Default"

    def _in_a_workload(self, key: str) -> bool:
        tables = {f"workload.{each.name}.": stated(each) for each in self.comparison.stated.workloads}
        return any(key.startswith(at) and _is_stated(table, key.removeprefix(at)) for at, table in tables.items())


def _is_stated(table: object, key: str) -> bool:
    for part in key.split("."):
        if not isinstance(table, dict):
            break
        table = table.get(part)
    return table is not None


def _limits(field: Field) -> dict[str, object]:
    if field.most is None:
        message = f"Type a number, {field.least:g} or more."
        return {"validate": "decimal", "criteria": ">=", "value": field.least, "error_message": message}
    ends = {"minimum": field.least, "maximum": field.most}
    message = f"Type a number from {field.least:g} to {field.most:.2g}."
    return {"validate": "decimal", "criteria": "between", **ends, "error_message": message}
