import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tco.cli.console import JsonFlag, print_json, warn
from tco.cli.exports import Exports, Xlsx
from tco.cli.options import AllWarningsFlag, ExactFlag, Scheduler, Settings
from tco.errors import InputError
from tco.files.output import write_atomically
from tco.text import printable

if TYPE_CHECKING:
    from tco.scenario.model import Scenario


def _limit(description: str, metavar: str) -> Any:
    return typer.Option(help=description, rich_help_panel="Limits", metavar=metavar, show_default=False)


def command(
    scenarios: Annotated[
        list[Path],
        typer.Argument(metavar="SCENARIO...", help="One for each model, or folders of them.", show_default=False),
    ],
    max_devices: Annotated[list[str] | None, _limit("Such as gpu=8 or H100=4.", "KIND=COUNT")] = None,
    max_kw: Annotated[float | None, _limit("Peak power, with PUE.", "KW")] = None,
    budget: Annotated[float | None, _limit("The whole monthly cost.", "AMOUNT")] = None,
    purchase_budget: Annotated[float | None, _limit("The price of all servers bought.", "AMOUNT")] = None,
    sharing: Annotated[bool, typer.Option(help="Let quiet models share a device, by an estimate.")] = True,
    settings: Settings = None,
    exact: ExactFlag = False,
    scheduler: Scheduler = None,
    xlsx: Xlsx = None,
    check: Annotated[bool, typer.Option("--check", help="Exit with status 1 unless every model is placed.")] = False,
    all_warnings: AllWarningsFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Choose the hardware for many models together, so that the total is lowest."""
    from tco.analyses.portfolio import compare_models, place
    from tco.analyses.portfolio.results import Limits
    from tco.cli.running import planner_with_progress
    from tco.comparison.study import naming
    from tco.report.portfolio import portfolio_document, portfolio_report
    from tco.report.sentences import sentence
    from tco.report.terminal_parts import print_report
    from tco.report.workbook.portfolio import portfolio_workbook

    limits = Limits(
        devices=tuple(map(_kind_and_count, max_devices or ())),
        power_kw=_amount("--max-kw", max_kw),
        budget_per_month=_amount("--budget", budget),
        purchase_budget=_amount("--purchase-budget", purchase_budget),
    )
    loaded = _loaded(_files(scenarios), settings or [])
    with planner_with_progress(scheduler) as planner:
        for path, scenario in loaded:
            with naming(path):
                Exports(xlsx=xlsx).check(planner, scenario, [path])
        portfolio = place(compare_models(planner, loaded, "exact" if exact else "sampled"), limits, sharing)
    if xlsx:
        write_atomically(xlsx, portfolio_workbook(portfolio))
        typer.echo(printable(f"Wrote {xlsx}"), err=True)
    if as_json:
        warn(portfolio.notices)
        print_json(portfolio_document(portfolio))
    else:
        print_report(portfolio_report(portfolio, all_warnings), last_word=sentence(portfolio.verdict))
    if check and (portfolio.layout is None or portfolio.unplaced):
        raise typer.Exit(1)


def _loaded(paths: list[Path], settings: list[str]) -> list[tuple[Path, "Scenario"]]:
    """A setting holds for every scenario, and one of a candidate's for those that have the candidate."""
    from tco.scenario.changes import candidate_in, with_settings
    from tco.scenario.toml_file import load_scenario

    scenarios = [load_scenario(path) for path in paths]
    for_some = {setting for setting in settings if any(candidate_in(each, setting) for each in scenarios)}
    return [
        (path, with_settings(each, [one for one in settings if one not in for_some or candidate_in(each, one)]))
        for path, each in zip(paths, scenarios, strict=True)
    ]


def _files(paths: list[Path]) -> list[Path]:
    from tco.curves.sidecar import SIDECAR_NAME

    files: dict[Path, Path] = {}
    for path in paths:
        found = sorted(each for each in path.glob("*.toml") if each.name != SIDECAR_NAME) if path.is_dir() else [path]
        if not found or found[0].suffix.lower() != ".toml":
            raise InputError(f"{path}: is not a scenario, or a folder of them. Write one with `tco init`.")
        for file in found:
            if file.resolve() in files:
                raise InputError(f"{file}: is given twice. For a second model like it, copy the file.")
            files[file.resolve()] = file
    return list(files.values())


def _kind_and_count(pair: str) -> tuple[str, int]:
    match = re.fullmatch(r"\s*(.*[^\W_].*?)\s*=\s*([0-9]{1,9})\s*", pair[:500])
    if match is None:
        raise InputError(f"--max-devices {pair}: is not KIND=COUNT. Write it as gpu=8 or H100=4.")
    return match[1], int(match[2])


def _amount(flag: str, value: float | None) -> float | None:
    if value is not None and not (math.isfinite(value) and value >= 0):
        raise InputError(f"{flag} {value}: should be a number, 0 or more.")
    return value
