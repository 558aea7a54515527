from pathlib import Path
from typing import Annotated

import typer

from tco.cli.console import JsonFlag, print_json
from tco.cli.options import Settings


def command(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH...]", help="A scenario, or measurements. Default: an example.", show_default=False
        ),
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on. The app has no login.")] = "127.0.0.1",
    port: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=65_535,
            envvar="STREAMLIT_SERVER_PORT",
            help="Default: the first free one from 8501.",
            show_default=False,
        ),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the app in a browser.")] = True,
    settings: Settings = None,
    as_json: JsonFlag = False,
) -> None:
    """Explore a scenario in the browser."""
    from tco.app import opening, server

    port = server.free_port(host, port)
    opening.choose(paths or [], settings or ())
    url = server.url_of(host, port)
    if not server.is_local(host):
        typer.echo(
            "The app has no login: whoever can reach this address can use it and see what it opens on.", err=True
        )
    if as_json:
        print_json({"schema": 1, "url": url})
    else:
        typer.echo(f"The app is at {url}. Press Ctrl+C to stop it.")
    server.serve(host, port, browser)
