import pytest

from tco.comparison.planner import Planner, on_threads
from tco.sizing.task import SizingTask
from tests.comparison.made_up import scenario, write_tables


class CountingPlanner(Planner):
    """`simulated` holds every sizing that was not remembered."""

    def __init__(self):
        super().__init__(mapper=self._counted)
        self.simulated = []

    def _counted(self, function, items):
        self.simulated += [item for item in items if isinstance(item, SizingTask)]
        return on_threads(function, items)


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    return write_tables(tmp_path_factory.mktemp("curves"))


@pytest.fixture(scope="package")
def planner():
    return CountingPlanner()


@pytest.fixture(scope="package")
def compare(folder, planner):
    return lambda *candidates, **tables: planner.compare(scenario(folder, *candidates, **tables), "quick")
