from pathlib import Path
from typing import Annotated

import typer

from tco.cli.console import DetailsFlag, JsonFlag
from tco.cli.exports import Csv, Exports, Html, Markdown, Xlsx
from tco.cli.options import (
    AllWarningsFlag,
    CheckFlag,
    ExactFlag,
    ScenarioFlags,
    Scheduler,
    with_scenario_flags,
)
from tco.errors import InputError


@with_scenario_flags
def command(
    flags: ScenarioFlags,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="One scenario, or measurement files and folders.", show_default=False),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Add this model's curves and hosted APIs from the catalog.")
    ] = None,
    exact: ExactFlag = False,
    baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Show what changed since this earlier --json output.")
    ] = None,
    xlsx: Xlsx = None,
    html: Html = None,
    csv: Csv = None,
    markdown: Markdown = None,
    check: CheckFlag = False,
    details: DetailsFlag = False,
    all_warnings: AllWarningsFlag = False,
    scheduler: Scheduler = None,
    as_json: JsonFlag = False,
) -> None:
    """Size, cost and rank the candidates. Flags override the scenario."""
    from tco.analyses.baseline import changes_since, read_baseline
    from tco.analyses.years import years_if_asked
    from tco.cli.running import compared, planner_with_progress, show

    if not paths and model is None:
        raise InputError("there is nothing to compare. Give a scenario, some measurements, or --model llama-3.1-8b.")
    earlier = read_baseline(baseline) if baseline else None
    exports = Exports(xlsx=xlsx, html=html, csv=csv, markdown=markdown, baseline=baseline)
    with planner_with_progress(scheduler) as planner:
        comparison = compared(paths or [], flags, "exact" if exact else "sampled", planner, exports, model)
        years = years_if_asked(planner, comparison)
        failure = exports.write(planner, comparison, years)
    show(comparison, as_json, details, all_warnings, years, changes_since(earlier, comparison) if earlier else None)
    if failure:
        raise failure
    if check and not comparison.any_passes:
        raise typer.Exit(1)
