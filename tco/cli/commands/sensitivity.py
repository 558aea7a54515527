import math
from typing import Annotated

import typer

from tco.cli.console import JsonFlag, print_json, warn
from tco.cli.options import Paths, ScenarioFlags, Scheduler, with_scenario_flags
from tco.errors import InputError

_RANGE_HELP = "An input's range, such as traffic.requests_per_day=1e6:4e6. It adds to the scenario's ranges."


@with_scenario_flags
def command(
    paths: Paths,
    flags: ScenarioFlags,
    ranges: Annotated[
        list[str] | None, typer.Option("--range", metavar="KEY=LOW:HIGH", help=_RANGE_HELP, show_default=False)
    ] = None,
    scheduler: Scheduler = None,
    as_json: JsonFlag = False,
) -> None:
    """Show which inputs move the cost, the values that change the winner, and each candidate's chance of winning."""
    from tco.analyses.sensitivity import sensitivity
    from tco.cli.running import planner_with_progress
    from tco.comparison.sources import scenario_file
    from tco.comparison.study import naming
    from tco.report.answers_document import sensitivity_document
    from tco.report.terminal_answers import sensitivity_report
    from tco.report.terminal_parts import print_report

    added, source = dict(map(_range, ranges or ())), scenario_file(paths)
    with planner_with_progress(scheduler) as planner:
        scenario = flags.scenario(paths, planner)
        scenario = scenario.model_copy(update={"ranges": scenario.ranges | added})
        comparison = planner.compare(scenario, "quick", source)
        with naming(None if added else source):
            answer = sensitivity(planner, comparison)
    if as_json:
        warn((*answer.notices, *comparison.all_notices))
        print_json(sensitivity_document(answer))
    else:
        print_report(sensitivity_report(answer))


def _range(text: str) -> tuple[str, tuple[float, float]]:
    key, _, ends = text.rpartition("=")
    try:
        low, high = map(float, ends.split(":"))
    except ValueError:
        low = high = math.nan
    if not (key and math.isfinite(low) and math.isfinite(high)):
        raise InputError(f"--range {text}: should be KEY=LOW:HIGH, such as traffic.requests_per_day=1e6:4e6.")
    return key, (low, high)
