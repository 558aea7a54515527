"""Which plan a visitor gets: their own by its address, a copy of a colleague's, or a new one.

A new one starts from the paths given to `tco app`, or else from an example that is quick to size.
"""

import json
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from weakref import WeakValueDictionary

from tco.app import store
from tco.app.plan import Plan
from tco.comparison.bundle import copied
from tco.comparison.planner import Planner
from tco.comparison.sources import scenario_file
from tco.comparison.study import naming
from tco.errors import InputError
from tco.files.examples import examples_root
from tco.scenario.changes import with_settings

VARIABLE = "TCO_APP_PATHS"
"""A JSON list. Streamlit runs the app's script afresh, with no arguments of ours."""
SETTINGS_VARIABLE = "TCO_APP_SETTINGS"
FIRST_EXAMPLE = Path("scenarios/quiet-internal-tool.toml")
_open_plans: WeakValueDictionary[Path, Plan] = WeakValueDictionary()
_lock = threading.RLock()


def choose(paths: Sequence[Path], settings: Sequence[str] = ()) -> None:
    """Refuses bad input now, in the terminal, and not later in each visitor's browser."""
    os.environ[VARIABLE] = json.dumps([str(path.absolute()) for path in paths])
    os.environ[SETTINGS_VARIABLE] = json.dumps(list(settings))
    with tempfile.TemporaryDirectory() as scratch:
        _open_as_asked(Plan(Path(scratch).resolve()))


def plan_at(plan_id: object, browser: str) -> tuple[Plan, str]:
    """With what the visitor should be told, when it is not the plan that the address named."""
    if not plan_id:
        return new_plan(browser), ""
    if (home := store.find(plan_id)) is None:
        return new_plan(browser), "No plan is kept at that address: it was deleted, or it expired. This is a new one."
    try:
        plan = _loaded(home)
    except (InputError, OSError, UnicodeError) as error:
        return new_plan(browser), f"That plan cannot be opened, so this is a new one. {Plan(home).worded(error)}"
    if store.belongs_to(home, browser):
        os.utime(home)
        return plan, ""
    return _copy(plan, browser), "This is your own copy of the plan, at a new address. The original is untouched."


def new_plan(browser: str) -> Plan:
    with _created(browser) as plan:
        _open_as_asked(plan)
    return plan


def _open_as_asked(plan: Plan) -> None:
    paths = [Path(path) for path in json.loads(os.environ.get(VARIABLE, "[]"))]
    settings = json.loads(os.environ.get(SETTINGS_VARIABLE, "[]"))
    open_paths(plan, paths or [examples_root() / FIRST_EXAMPLE], is_example=not paths, settings=settings)


def open_paths(plan: Plan, paths: Sequence[Path], is_example: bool = False, settings: Sequence[str] = ()) -> None:
    """Only for paths that the server's owner chose."""
    trusted = Planner()
    with naming(scenario_file(paths)):
        asked = with_settings(trusted.scenario_for(paths), settings)
        scenario = copied(asked, trusted.sources, plan.new_folder(), plan.planner.sources)
        plan.start(scenario, "Opening an example", is_example)


def delete(plan: Plan) -> None:
    with _lock:
        _open_plans.pop(plan.home, None)
        store.delete(plan.home)


def _loaded(home: Path) -> Plan:
    with _lock:
        if (plan := _open_plans.get(home)) is None:
            plan = Plan(home)
            plan.load()
            _open_plans[home] = plan
        return plan


def _copy(original: Plan, browser: str) -> Plan:
    """As it stands: its history and the files that it no longer uses stay with their owner."""
    with original.lock, _created(browser) as plan:
        for folder in filter(Path.is_dir, original.folders_in([original.revision])):
            shutil.copytree(folder, plan.folder / folder.name)
        if store.room_bytes(plan.home) < 0:
            raise InputError("This server has no room for a copy of that plan. Open one of yours and delete it.")
        plan.begin(original.revision)
        if original.history.notes:
            plan.remember(notes=original.history.notes)
    return plan


@contextmanager
def _created(browser: str) -> Iterator[Plan]:
    with _lock:
        plan = Plan(store.create(browser, in_use=list(_open_plans)))
        _open_plans[plan.home] = plan
    try:
        yield plan
    except Exception:
        delete(plan)
        raise
