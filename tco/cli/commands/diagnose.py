from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tco.cli.console import JsonFlag, print_json, warn
from tco.cli.options import Paths, ScenarioFlags, Scheduler, split_named, with_scenario_flags
from tco.errors import InputError

if TYPE_CHECKING:
    from tco.scenario.model import Scenario

_PANEL = "Facts (without NAME=, for every candidate)"


def _fact(description: str, value: str = "NUMBER") -> Any:
    return typer.Option(help=description, rich_help_panel=_PANEL, metavar=f"[NAME=]{value}", show_default=False)


@with_scenario_flags
def command(
    paths: Paths,
    flags: ScenarioFlags,
    parameters_b: Annotated[list[str] | None, _fact("Billions of parameters.")] = None,
    active_parameters_b: Annotated[list[str] | None, _fact("Those that one token uses.")] = None,
    precision: Annotated[list[str] | None, _fact("Such as bf16, fp8 or Q4_K_M.", "TEXT")] = None,
    weights_gb: Annotated[list[str] | None, _fact("Size of the weights.")] = None,
    kv_kb_per_token: Annotated[list[str] | None, _fact("KV cache for one token.")] = None,
    memory_gb: Annotated[list[str] | None, _fact("One device's memory.")] = None,
    bandwidth_gb_per_s: Annotated[list[str] | None, _fact("One device's memory bandwidth.")] = None,
    tflops: Annotated[list[str] | None, _fact("One device's dense TFLOP/s.")] = None,
    host_cores: Annotated[list[str] | None, _fact("Host cores of one replica.", "COUNT")] = None,
    device_table: Annotated[
        Path | None, typer.Option(help="Your own devices, in TOML.", rich_help_panel=_PANEL, metavar="FILE")
    ] = None,
    scheduler: Scheduler = None,
    as_json: JsonFlag = False,
) -> None:
    """Say what limits each candidate, with the evidence, and what to try first."""
    from tco.analyses.diagnosis import diagnose
    from tco.catalog.devices import read_device_table
    from tco.cli.running import planner_with_progress
    from tco.comparison.sources import scenario_file
    from tco.report.diagnosis import diagnosis_document, diagnosis_notices, diagnosis_report
    from tco.report.terminal_parts import print_report
    from tco.scenario.changes import with_changes

    facts = {
        "facts.parameters_b": parameters_b,
        "facts.active_parameters_b": active_parameters_b,
        "precision": precision,
        "facts.weights_gb": weights_gb,
        "facts.kv_kb_per_token": kv_kb_per_token,
        "facts.memory_gb": memory_gb,
        "facts.bandwidth_gb_per_s": bandwidth_gb_per_s,
        "facts.tflops": tflops,
        "host_cores": host_cores,
    }
    with planner_with_progress(scheduler) as planner:
        scenario = flags.scenario(paths, planner)
        for flag, changes in _changes(facts, scenario):
            scenario = with_changes(scenario, changes, origin=flag)
        if device_table:
            rows = (*read_device_table(device_table), *scenario.device_table)
            scenario = scenario.model_copy(update={"device_table": rows})
        comparison = planner.compare(scenario, source=scenario_file(paths))
        diagnoses = diagnose(comparison)
    if not diagnoses:
        raise InputError(f"{paths[0]}: every candidate is a hosted API. Add one with measurements to diagnose.")
    if as_json:
        warn(diagnosis_notices(diagnoses, comparison))
        print_json(diagnosis_document(diagnoses, comparison))
    else:
        print_report(diagnosis_report(diagnoses, comparison))


def _changes(facts: dict[str, list[str] | None], scenario: "Scenario") -> Iterator[tuple[str, dict[str, Any]]]:
    """A value for one candidate goes over a value for all."""
    measured = [candidate.name for candidate in scenario.candidates if candidate.measurements]
    for key, pairs in facts.items():
        for pair in sorted(pairs or (), key=lambda each: "=" in each):
            flag = f"--{key.removeprefix('facts.').replace('_', '-')} {pair}"
            name, text = split_named(flag, pair, measured) if "=" in pair else (None, pair)
            try:
                value = {"precision": str, "host_cores": int}.get(key, float)(text)
            except ValueError:
                raise InputError(f"{flag}: {text!r} is not a plain number. The unit is in the flag's name.") from None
            yield flag, {f"candidate.{each}.{key}": value for each in ([name] if name else measured)}
