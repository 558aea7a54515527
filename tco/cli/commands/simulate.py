from pathlib import Path
from typing import Annotated

import typer

from tco.cli.console import DetailsFlag, JsonFlag
from tco.cli.exports import Csv, Exports, Html, Markdown, RequestLog, Xlsx
from tco.cli.options import AllWarningsFlag, CheckFlag, ScenarioFlags, Scheduler, with_scenario_flags


@with_scenario_flags
def command(
    scenario: Annotated[Path, typer.Argument(help="A scenario that states each fleet.", show_default=False)],
    flags: ScenarioFlags,
    xlsx: Xlsx = None,
    html: Html = None,
    csv: Csv = None,
    markdown: Markdown = None,
    request_log: RequestLog = None,
    check: CheckFlag = False,
    details: DetailsFlag = False,
    all_warnings: AllWarningsFlag = False,
    scheduler: Scheduler = None,
    as_json: JsonFlag = False,
) -> None:
    """Run the stated fleets on every request, with no search."""
    from tco.cli.running import compared, planner_with_progress, show

    exports = Exports(xlsx=xlsx, html=html, csv=csv, markdown=markdown, request_log=request_log)
    with planner_with_progress(scheduler) as planner:
        comparison = compared([scenario], flags, "stated", planner, exports)
        failure = exports.write(planner, comparison)
    show(comparison, as_json, details, all_warnings)
    if failure:
        raise failure
    if check and not comparison.any_passes:
        raise typer.Exit(1)
