"""The commands as one program. Each module of `commands` is one, and imports what it needs only when it runs."""

import importlib
import pkgutil

import typer

from tco.cli import commands
from tco.cli.console import exits_on_bad_input
from tco.version import __version__

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"tco {__version__}")
        raise typer.Exit


@app.callback()
def _tco(
    version: bool = typer.Option(False, "--version", callback=_print_version, is_eager=True, help="Show the version."),
) -> None:
    """Fleet size and cost per useful token for AI inference, from measured benchmark curves."""


for _module in pkgutil.iter_modules(commands.__path__):
    _command = importlib.import_module(f"{commands.__name__}.{_module.name}").command
    app.command(_module.name)(exits_on_bad_input(_command))
