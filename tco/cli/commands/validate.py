from pathlib import Path
from typing import Annotated

import typer

from tco.cli.console import JsonFlag, print_json, warn
from tco.cli.options import ColumnPairs, columns_of


def command(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Measurements to calibrate on.", show_default=False)
    ],
    against: Annotated[
        list[Path], typer.Option(metavar="PATH", help="Measurements to predict. May be repeated.", show_default=False)
    ],
    columns: ColumnPairs = None,
    as_json: JsonFlag = False,
) -> None:
    """Calibrate on some measurements, predict others, and show how far off the model is."""
    from tco.analyses.validation import validate
    from tco.curves.reading import read_curves
    from tco.report.terminal_parts import print_report
    from tco.report.validation import validation_document, validation_report

    validation = validate(read_curves(paths, columns_of(columns)), read_curves(against, columns_of(columns)))
    if as_json:
        warn(validation.notices)
        print_json(validation_document(validation))
    else:
        print_report(validation_report(validation))
