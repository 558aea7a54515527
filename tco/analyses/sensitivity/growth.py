"""The growth leaves today's ranking alone. It moves the plan over years, and so the winner over the plan."""

import math

from tco.analyses.answers import Swing, YearsPlan
from tco.analyses.sensitivity.inputs import Varied
from tco.analyses.sensitivity.swings import confirmed_flip, swing_of
from tco.analyses.years.estimates import PlanEstimates
from tco.analyses.years.plan import plan_years
from tco.comparison.planner import Planner
from tco.comparison.results import Comparison, Ranking
from tco.scenario.prices import Finance


class GrowthSweep:
    def __init__(self, planner: Planner, comparison: Comparison, varied: Varied) -> None:
        self._planner, self._comparison, self._varied = planner, comparison, varied
        self._now = varied.input.now or 0.0
        self._searched = (min(varied.low, self._now), max(varied.high, self._now))
        self._estimates = PlanEstimates(planner, comparison, [comparison], list(map(self._finance, self._searched)))
        self._plans: dict[float, YearsPlan] = {}

    def swing(self, ranking: Ranking) -> tuple[str | None, Swing]:
        """The winner over the plan at the stated growth, and how that changes."""
        place = self._comparison.rankings.index(ranking)

        def real(growth: float, *_: str | None) -> str | None:
            return self._plan(growth).winners[place]

        def likely(growth: float) -> str | None:
            plan = self._plans.get(growth) or self._estimates.plan(self._comparison, self._finance(growth))
            return plan.winners[place]

        def costs(growth: float) -> dict[str, float]:
            plans = (plan for plan in self._plan(growth).candidates if plan.name in ranking.names)
            return {plan.name: math.inf if plan.unit_cost is None else plan.unit_cost for plan in plans}

        winner = real(self._now)
        return winner, swing_of(
            self._varied, costs, self._searched, lambda end: confirmed_flip(likely, real, self._now, end), real
        )

    def _plan(self, growth: float) -> YearsPlan:
        """The one that `compare` makes."""
        if growth not in self._plans:
            self._plans[growth] = plan_years(self._planner, self._comparison, self._finance(growth))
        return self._plans[growth]

    def _finance(self, growth: float) -> Finance:
        return (self._comparison.scenario.finance or Finance()).model_copy(update={"growth_per_year": growth})
