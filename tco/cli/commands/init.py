from pathlib import Path
from typing import Annotated

import typer

from tco.cli.console import JsonFlag, print_json, warn
from tco.cli.options import ScenarioFlags, columns_of, with_scenario_flags
from tco.errors import InputError
from tco.files.output import check_writable, write_atomically
from tco.text import printable


@with_scenario_flags
def command(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Measurement files and folders.")],
    flags: ScenarioFlags,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write, or - to print it.")] = Path(
        "scenario.toml"
    ),
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Write a commented scenario for some measurements."""
    from tco.comparison.sources import Sources, scenario_file
    from tco.comparison.study import resolve, scenario_of_curves, with_own_files
    from tco.report.starter import starter_scenario

    if source := scenario_file(paths):
        raise InputError(f"{source}: is a scenario already. Give measurement files or folders.")
    sources = Sources()
    reading = sources.curves(paths, columns_of(flags.columns))
    scenario = scenario_of_curves(paths, reading)
    study = resolve(flags.applied_to(scenario if flags.columns else with_own_files(scenario, sources)), sources)
    is_printed = str(output) == "-"
    text = starter_scenario(study, Path() if is_printed else output.parent)
    if not is_printed:
        check_writable(output, [file.path for file in study.inputs])
        if output.exists() and output.stat().st_size and not force:
            raise InputError(f"{output}: exists already. Choose another name with --output, or add --force.")
        write_atomically(output, text.encode(errors="replace"))
    warn(reading.notices)
    if as_json:
        names, path = [each.name for each in study.scenario.candidates], None if is_printed else str(output)
        print_json({"schema": 1, "path": path, "candidates": names, "scenario": text})
    elif is_printed:
        typer.echo(text, nl=False)
    else:
        typer.echo(printable(f"Wrote {output}. Put in your traffic, targets and prices, then: tco compare {output}"))
