"""How much a sweep may still simulate. It is a count and not a time, so that every machine gives the same answer."""

from tco.comparison.results import Comparison
from tco.sizing.usage import Sizing

_FOR_A_FLEET = 250_000
"""What it costs to set one up, in simulated requests."""
_FOR_A_COMMAND, _FOR_A_SIZING, _TIMES_THE_WORK = 16_000_000, 6_000_000, 2.5
"""Each is under three times what `compare` spends: on starting, on a fleet's range and report, and on its search."""


def work_of(sizing: Sizing) -> float:
    """In simulated requests."""
    return sizing.simulated_requests + _FOR_A_FLEET * len(sizing.options) if sizing.simulated_requests else 0.0


class Budget:
    def __init__(self, comparison: Comparison) -> None:
        self._paid = {result.sizing for result in comparison.candidates}
        works = filter(None, map(work_of, self._paid))
        self.left = _FOR_A_COMMAND + sum(_FOR_A_SIZING + _TIMES_THE_WORK * work for work in works)

    def pay_for(self, sizing: Sizing) -> None:
        """Candidates that differ only in price share one sizing."""
        if sizing not in self._paid:
            self._paid.add(sizing)
            self.left -= work_of(sizing)
