import json

import pytest
import tomli_w

from tco.app.opening import SETTINGS_VARIABLE, VARIABLE
from tco.cache import Cache
from tco.comparison.planner import Planner
from tests.app.driver import App
from tests.comparison.made_up import candidate, scenario_keys, write_tables

_SIZINGS = Cache(4096)


@pytest.fixture(autouse=True)
def data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TCO_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv(SETTINGS_VARIABLE, "[]")
    monkeypatch.setenv(VARIABLE, "[]")
    return tmp_path / "data"


@pytest.fixture(autouse=True)
def shared_sizings(monkeypatch):
    """Most tests open on the same fleets, which are simulated once."""

    def planner(**settings):
        made = Planner(**settings)
        made._sizings = _SIZINGS
        return made

    monkeypatch.setattr("tco.app.plan.Planner", planner)


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts the app on made-up servers: by default a `gpu` at 2.00 an hour and a `cpu` at 0.10, which wins."""
    write_tables(tmp_path)

    def started(*candidates, **tables):
        rented = (candidate("gpu", rent={"hourly": 2}), candidate("cpu", "cpu", rent={"hourly": 0.1}))
        tables = {"traffic": {"rate_rps": 2}} | tables
        (tmp_path / "plan.toml").write_text(tomli_w.dumps(scenario_keys(*(candidates or rented), **tables)))
        monkeypatch.setenv(VARIABLE, json.dumps([str(tmp_path / "plan.toml")]))
        return App()

    return started


@pytest.fixture
def app(start):
    return start()
