from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, cast

import typer

from tco.cli.console import JsonFlag, print_json, warn
from tco.cli.options import Paths, ScenarioFlags, Scheduler, with_scenario_flags

if TYPE_CHECKING:
    from tco.analyses.answers import Over


class Axis(StrEnum):
    VOLUME = "requests-per-day"
    TPOT = "tpot-ms"
    TTFT = "ttft-ms"
    E2E = "e2e-ms"


@with_scenario_flags
def command(
    paths: Paths,
    flags: ScenarioFlags,
    over: Annotated[Axis, typer.Option(help="What to move: the volume, or one latency limit.")] = Axis.VOLUME,
    low: Annotated[float | None, typer.Option("--from", help="Its lowest value.", show_default=False)] = None,
    high: Annotated[float | None, typer.Option("--to", help="Its highest value.", show_default=False)] = None,
    workload: Annotated[
        str | None, typer.Option(metavar="NAME", help="Move this workload alone, and not all.", show_default=False)
    ] = None,
    scheduler: Scheduler = None,
    as_json: JsonFlag = False,
) -> None:
    """Show each candidate's cost over five decades of volume, or over a latency limit, and where the winner changes."""
    from tco.analyses.breakeven import break_even
    from tco.cli.running import compared, planner_with_progress
    from tco.report.answers_document import breakeven_document
    from tco.report.terminal_answers import breakeven_report
    from tco.report.terminal_parts import print_report

    with planner_with_progress(scheduler) as planner:
        comparison = compared(paths, flags, "quick", planner)
        answer = break_even(planner, comparison, cast("Over", over.replace("-", "_")), low, high, workload)
    if as_json:
        warn((*answer.notices, *comparison.all_notices))
        print_json(breakeven_document(answer))
    else:
        print_report(breakeven_report(answer))
