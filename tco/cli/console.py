"""Where a command's words go: results to standard output, everything else to standard error."""

import functools
import json
from collections.abc import Callable, Iterable
from typing import Annotated, Any, ParamSpec

import typer

from tco.errors import InputError
from tco.finding import Finding
from tco.report.sentences import sentence
from tco.text import printable

Arguments = ParamSpec("Arguments")
DetailsFlag = Annotated[bool, typer.Option("--details", help="Print the full report, not one screen.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]


def print_json(document: dict[str, Any]) -> None:
    typer.echo(json.dumps(document, indent=2, allow_nan=False))


def warn(notices: Iterable[Finding]) -> None:
    for notice in notices:
        typer.echo(printable(f"warning [{notice.code}]: {sentence(notice)}"), err=True)


def exits_on_bad_input(command: Callable[Arguments, None]) -> Callable[Arguments, None]:
    @functools.wraps(command)
    def guarded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        try:
            command(*args, **kwargs)
        except InputError as error:
            typer.echo(printable(f"error: {error}"), err=True)
            raise typer.Exit(2) from None

    return guarded
