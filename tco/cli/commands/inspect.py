from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tco.cli.console import JsonFlag, print_json, warn
from tco.cli.options import (
    Attainment,
    ColumnPairs,
    E2eMs,
    InputTokens,
    OutputTokens,
    ScenarioFlags,
    Settings,
    TpotMs,
    TraceBlockTokens,
    TraceColumn,
    TraceUnit,
    TtftMs,
    columns_of,
)
from tco.text import printable

if TYPE_CHECKING:
    from tco.analyses.inspection import Inspection


def command(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Measurement files and folders, traces, or one scenario.")
    ],
    input_tokens: InputTokens = None,
    output_tokens: OutputTokens = None,
    ttft_ms: TtftMs = None,
    tpot_ms: TpotMs = None,
    e2e_ms: E2eMs = None,
    attainment: Attainment = None,
    trace_unit: TraceUnit = None,
    trace_column: TraceColumn = None,
    trace_block_tokens: TraceBlockTokens = None,
    columns: ColumnPairs = None,
    settings: Settings = None,
    no_fit: Annotated[bool, typer.Option("--no-fit", help="Only read and audit.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show what was read, the audit, the fit and one replica's capacity. Describe a trace as a scenario's traffic."""
    from tco.analyses.inspection import Inspection
    from tco.curves.companion_files import describe_companion
    from tco.report.companion_files import companion_text
    from tco.report.document import inspection_document
    from tco.report.terminal_curves import inspection_report
    from tco.report.terminal_parts import print_report
    from tco.report.traffic_description import traffic_document, traffic_toml
    from tco.traffic.describe import describe_traffic
    from tco.traffic.readers.reading import is_traffic_log

    flags = ScenarioFlags(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        ttft_ms=ttft_ms,
        tpot_ms=tpot_ms,
        e2e_ms=e2e_ms,
        attainment=attainment,
        trace_unit=trace_unit,
        trace_column=trace_column,
        trace_block_tokens=trace_block_tokens,
        columns=columns,
        settings=settings,
    )
    options = flags.log_options()
    unmapped = [] if columns else paths  # A file whose columns are mapped is a table of results.
    logs = {path: describe_traffic(path, options) for path in unmapped if is_traffic_log(path, options)}
    companions = {path: described for path in unmapped if path not in logs and (described := describe_companion(path))}
    others = [path for path in paths if path not in companions and path not in logs]
    if logs:
        flags = replace(flags, trace_unit=None, trace_column=None, trace_block_tokens=None)
    inspection = _inspected(others, flags, no_fit) if others else Inspection()
    warn(notice for log in logs.values() for notice in log.notices)
    if as_json:
        warn(inspection.all_notices)
        traces, files = list(map(traffic_document, logs.values())), list(companions.values())
        print_json(inspection_document(inspection) | {"traces": traces, "files": files})
        return
    if others:
        print_report(inspection_report(inspection))
    for described in companions.values():
        typer.echo(printable(companion_text(described)))
    for path, log in logs.items():
        typer.echo(printable(f"# {' '.join(str(path).splitlines())} ({log.format})\n{traffic_toml(log)}"))


def _inspected(paths: list[Path], flags: ScenarioFlags, no_fit: bool) -> "Inspection":
    from tco.analyses.inspection import audited
    from tco.comparison.sources import Sources, scenario_file
    from tco.comparison.study import naming, resolve, scenario_of_curves
    from tco.scenario.toml_file import load_scenario

    sources = Sources()
    if source := scenario_file(paths):
        scenario = flags.applied_to(load_scenario(source))
        with naming(source):
            study = resolve(scenario, sources)
        first = min(scenario.every_workload, key=lambda workload: workload.job is not None)
        if len(scenario.every_workload) > 1:
            typer.echo(printable(f"Capacity is for the workload {first.name!r} alone."), err=True)
        scenario = scenario.serving_only(first)
        inspection = audited(study.curves, scenario.slo, study.notices)
    else:
        reading = sources.curves(paths, columns_of(flags.columns))
        scenario = flags.applied_to(scenario_of_curves(paths, reading))
        inspection = audited(reading.curves, scenario.slo, reading.notices)
    if no_fit:
        return inspection

    from tco.analyses.replica_capacity import with_capacities
    from tco.cli.running import planner_with_progress

    with planner_with_progress() as planner:
        return with_capacities(inspection, scenario.traffic, planner)
