from typing import Annotated

import typer

from tco.cli.console import JsonFlag, print_json


def command(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[WORD]...", help="A model, device, server, precision or id.", show_default=False),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the shipped curves that match every word. `tco compare --model NAME` ranks those of one model."""
    from tco.catalog.curves import catalog_entries
    from tco.report.catalog import catalog_document, catalog_report
    from tco.report.terminal_parts import print_report

    entries = catalog_entries(words or ())
    if as_json:
        print_json(catalog_document(entries, words or ()))
    else:
        print_report(catalog_report(entries, words or ()))
