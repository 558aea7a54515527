import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parent.parent

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


_MAIN = sys.modules["__main__"]


def pytest_runtest_teardown():
    """Streamlit's AppTest leaves the app as `__main__`, which a process spawned by a later test would run again."""
    sys.modules["__main__"] = _MAIN


def skip_outside_ci(reason):
    """Skip a test that needs something this machine lacks. The project's CI has everything, so there it fails."""
    if os.environ.get("TCO_TEST_EVERYTHING"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's real files, beside the checkout."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        skip_outside_ci("needs the real files in ../shared")
    return folder


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium, by way of Playwright. It lasts one module: while it runs, `asyncio.run` cannot."""
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        skip_outside_ci("needs Playwright")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        skip_outside_ci("needs Chromium")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium)
        yield launched
        launched.close()


@pytest.fixture(scope="session", autouse=True)
def fit_cache(tmp_path_factory):
    """One cache of fits for the whole run and all its workers, away from the user's. `TCO_TEST_FITS` keeps it."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base) / "fits"
    folder = Path(os.environ.get("TCO_TEST_FITS", folder))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TCO_CACHE_DIR", str(folder))
        patch.setenv("TCO_DATA_DIR", str(base / "data"))  # The app's plans stay out of the user's folder too.
        yield folder
