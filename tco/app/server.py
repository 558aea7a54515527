"""Streamlit's server, set up for a planner's own machine: local, quiet and with no telemetry."""

import contextlib
import socket
import sys
from pathlib import Path
from typing import Any

from tco.errors import InputError
from tco.files.uploads import MAX_UPLOAD_MB

LOOPBACK = "127.0.0.1"
FIRST_PORT = 8501
SETTINGS: dict[str, Any] = {
    "browser.gatherUsageStats": False,
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,
    "client.toolbarMode": "viewer",
    "runner.fastReruns": False,
    "runner.magicEnabled": False,
    "runner.postScriptGC": False,
    "server.address": LOOPBACK,
    "server.allowedHosts": [LOOPBACK, "localhost"],
    "server.disconnectedSessionTTL": 3600,
    "server.fileWatcherType": "none",
    "server.maxUploadSize": MAX_UPLOAD_MB,
    "server.showEmailPrompt": False,
    "theme.baseFontSize": 15,
    "theme.light.primaryColor": "#2a6fc0",
    "theme.dark.primaryColor": "#4c93e6",
}
"""The repository's .streamlit/config.toml holds the same, for `streamlit run app.py`."""


def is_local(host: str) -> bool:
    return host in SETTINGS["server.allowedHosts"]


def url_of(host: str, port: int) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def free_port(host: str, wanted: int | None) -> int:
    """`wanted`, or else the first free one from 8501."""
    for port in [wanted] if wanted else range(FIRST_PORT, FIRST_PORT + 100):
        try:
            with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET):
                return port
        except (OSError, TypeError, ValueError) as error:
            reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
    raise InputError(f"Cannot listen on {host}, port {port} ({reason}). Choose another --port or --host.")


def serve(host: str, port: int, opens_browser: bool) -> None:
    """Returns when the server is stopped. Streamlit's own words go to standard error."""
    from streamlit.web import bootstrap

    options: dict[str, Any] = SETTINGS | {
        "server.address": host,
        "server.allowedHosts": SETTINGS["server.allowedHosts"] if is_local(host) else [],
        "server.port": port,
        "server.headless": None if opens_browser else True,  # Streamlit opens none where there is no display.
        "logger.hideWelcomeMessage": True,
        "logger.level": "warning",
    }
    flags = {name.replace(".", "_"): value for name, value in options.items()}
    with contextlib.redirect_stdout(sys.stderr):
        bootstrap.load_config_options(flags)
        bootstrap.run(str(Path(__file__).with_name("script.py")), False, [], flags)
