"""`tco reconcile`: the plan against what happened."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from tco.cli.console import JsonFlag, print_json, warn
from tco.cli.exports import Html, Xlsx
from tco.cli.options import ScenarioFlags, Settings, TraceColumn, TraceUnit
from tco.text import printable


def command(
    scenario: Annotated[Path, typer.Argument(help="The plan.", show_default=False)],
    actual: Annotated[Path, Option(metavar="FILE", help="The table of tco observe, or a Grafana export like it.")],
    bill: Annotated[Path | None, Option(metavar="FILE", help="The cloud bill, as FOCUS CSV.")] = None,
    bill_filter: Annotated[
        list[str] | None, Option(metavar="COLUMN=VALUE", help="This fleet's charges. Also tag:KEY=VALUE, or all.")
    ] = None,
    candidate: Annotated[str | None, Option(help="The one that ran (the plan's winner).")] = None,
    out: Annotated[Path | None, Option("--out", "-o", metavar="FILE", help="Write the updated scenario here.")] = None,
    settings: Settings = None,
    trace_unit: TraceUnit = None,
    trace_column: TraceColumn = None,
    xlsx: Xlsx = None,
    html: Html = None,
    as_json: JsonFlag = False,
) -> None:
    """Say why a month cost more or less than planned, whether the fit still holds, and what fleet would do now."""
    from tco.analyses.reconcile import reconcile
    from tco.analyses.reconcile.cloud_bill import read_bill
    from tco.cli.running import planner_with_progress
    from tco.comparison.study import naming
    from tco.errors import InputError
    from tco.report.reconciliation import reconciliation_document, reconciliation_report, verdict_text
    from tco.report.reconciliation_files import check_files, write_files
    from tco.report.terminal_parts import print_report
    from tco.scenario.changes import with_settings
    from tco.scenario.toml_file import load_scenario
    from tco.traffic.readers.reading import read_observed

    if bill_filter and not bill:
        raise InputError("--bill-filter needs --bill. Give the bill, or leave the filter out.")
    plan = with_settings(load_scenario(scenario), settings or ())
    observed = read_observed(actual, ScenarioFlags(trace_unit=trace_unit, trace_column=trace_column).log_options())
    targets = {kind: path for kind, path in (("out", out), ("xlsx", xlsx), ("html", html)) if path}
    with planner_with_progress() as planner, naming(scenario):
        check_files(targets, planner, plan, [scenario, actual, *filter(None, [bill])])
        charges = read_bill(bill, bill_filter or ()) if bill else None
        found = reconcile(planner, planner.compare(plan, "quick", scenario), observed, charges, candidate)
    if as_json:
        warn(found.findings)
        print_json(reconciliation_document(found))
    else:
        print_report(reconciliation_report(found), last_word=verdict_text(found))
    for path in write_files(targets, found):
        typer.echo(printable(f"Wrote {path}"), err=True)
    if not (out or as_json):
        typer.echo("\nAdd --out FILE.toml to write the scenario with the observed traffic and prices.", err=True)
