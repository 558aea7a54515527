"""The answer. Every output draws from one `Comparison`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tco.comparison.appraisal import CandidateResult as CandidateResult
from tco.comparison.appraisal import Range as Range
from tco.comparison.chargeback import Charge
from tco.comparison.pool import PoolResult as PoolResult
from tco.finding import Finding
from tco.scenario.candidate import Candidate
from tco.scenario.model import Scenario
from tco.scenario.targets import Slo
from tco.sim.workload import Workload
from tco.sizing.task import Method
from tco.traffic.demand import Demand

StepKey = Literal["peak", "lengths", "slo", "bursts", "quiet_hours", "whole_replicas", "missed", "overheads"]
Waterfall = Mapping[StepKey, float]
"""From cost at peak to real cost, in the comparison's unit. The amounts, the first included, add up to it."""

PROVISIONAL = ("provisional_costs", "provisional_energy")
_DOUBTS = (*PROVISIONAL, "api_assumed", "rough_fits", "extrapolated", "kv_size_unknown")
"""The qualifiers that leave a verdict unsettled."""


@dataclass(frozen=True)
class Payback:
    """The hours of full use after which a bought server has cost as much as renting `against`. None for never."""

    against: str
    hours: float | None


@dataclass(frozen=True)
class PriceCut:
    key: str
    """A key of the candidate, such as rent.hourly; or monthly_cost, for the whole bill."""
    now: float
    wins_below: float


@dataclass(frozen=True, kw_only=True)
class Tipping:
    """The prices at which the runner-up would win, all else equal."""

    candidate: Candidate
    key: str
    now: float
    """Its main price."""
    ways: tuple[tuple[PriceCut, ...], ...]
    """Each is enough: one price alone or, where none is, all of them together. Empty if it loses even when free."""


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """Candidates that may be compared: all of them, or those of one model when there is no quality gate."""

    model: str | None
    names: tuple[str, ...]
    """The ok ones from the cheapest, then the unpriced, then those that fail."""
    winner: str | None
    too_close: tuple[str, ...] = ()
    """The ok candidates whose range overlaps the winner's."""


@dataclass(frozen=True)
class Assumption:
    """A default that bears on the result. `key` is the scenario key that would replace it."""

    key: str
    value: object
    candidates: tuple[str, ...] = ()
    workloads: tuple[str, ...] = ()
    """Both empty when it holds for the whole scenario."""


@dataclass(frozen=True)
class InputFile:
    path: Path
    sha256: str


@dataclass(frozen=True)
class OtherVolume:
    requests_per_day: float
    winners: tuple[str | None, ...]
    """One for each ranking."""


@dataclass(frozen=True)
class CacheSaving:
    """A candidate before and after one change to its cache."""

    key: str
    """fleet.routing or host_cache."""
    before: CandidateResult
    after: CandidateResult

    @property
    def monthly_saving(self) -> float:
        return self.before.bill.total - self.after.bill.total if self.before.bill and self.after.bill else 0.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Comparison:
    scenario: Scenario
    """Resolved: the volume, the lengths and prices from the curves are filled in. Comparing it gives these numbers."""
    stated: Scenario
    """As the user gave it."""
    method: Method
    workloads: tuple[Workload, ...]
    has_tokens: bool
    """Whether it ranks per million output tokens. Work without replies is ranked per thousand requests."""
    has_prompts: bool
    """Whether the lengths of prompts are known."""
    candidates: tuple[CandidateResult, ...]
    """In the scenario's order, without those that are `pool_only`."""
    rankings: tuple[Ranking, ...]
    tippings: Mapping[Ranking, Tipping]
    verdict: Finding
    qualifiers: tuple[Finding, ...]
    """What belongs beside the verdict: provisional, conditional, a poor fit, the tipping price, other volumes."""
    why_lost: Mapping[str, Finding]
    """For each candidate but the winners: why it is not ok, or how it compares with the winner of its ranking."""
    waterfalls: Mapping[str, Waterfall]
    """An API and a hybrid have none."""
    paybacks: Mapping[str, tuple[Payback, ...]]
    assumptions: tuple[Assumption, ...]
    notices: tuple[Finding, ...]
    """Warnings about the whole comparison."""
    warnings_of: Mapping[str, tuple[Finding, ...]]
    """Each candidate's own. `all_notices` gives both."""
    inputs: tuple[InputFile, ...]
    charges: Mapping[str, tuple[Charge, ...]]
    """By candidate, what each workload pays. Empty for one that has no fleet."""
    cache_savings: tuple[CacheSaving, ...] = ()
    other_volumes: tuple[OtherVolume, ...] = ()

    @property
    def demand(self) -> Demand:
        """The only workload's or, of several, that of the first that is not a job."""
        return min((each.demand for each in self.workloads), key=lambda demand: demand.job is not None)

    @property
    def slo(self) -> Slo | None:
        """The one that every request is held to. None for a job, and where workloads differ."""
        slos = {None if each.demand.job else each.slo for each in self.workloads}
        return slos.pop() if len(slos) == 1 else None

    @property
    def unit(self) -> str:
        return self.candidates[0].unit

    @property
    def ranked(self) -> tuple[CandidateResult, ...]:
        return tuple(self.named(name) for ranking in self.rankings for name in ranking.names)

    @property
    def recommended(self) -> str | None:
        return self.rankings[0].winner if len(self.rankings) == 1 else None

    @property
    def too_close_to_call(self) -> bool:
        return len(self.rankings) == 1 and bool(self.rankings[0].too_close)

    @property
    def is_provisional(self) -> bool:
        return any(qualifier.code in PROVISIONAL for qualifier in self.qualifiers)

    @property
    def is_settled(self) -> bool:
        """There is one winner, and nothing beside the verdict casts doubt on it."""
        is_doubted = any(qualifier.code in _DOUBTS for qualifier in self.qualifiers)
        return bool(self.recommended) and not (self.too_close_to_call or is_doubted)

    @property
    def is_complete(self) -> bool:
        """False for a ranking on the best fit alone, which has no ranges and only a rough waterfall."""
        return self.method not in ("quick", "rough")

    @property
    def any_passes(self) -> bool:
        """Whether some candidate meets the SLO and the quality gate, priced or not."""
        return any(candidate.status in ("ok", "unpriced") for candidate in self.candidates)

    @property
    def all_notices(self) -> tuple[Finding, ...]:
        """The comparison's, then the candidates'."""
        return (*self.notices, *named_notices(self.warnings_of))

    def named(self, name: str) -> CandidateResult:
        return next(candidate for candidate in self.candidates if candidate.name == name)


def named_notices(by_name: Mapping[str, Sequence[Finding]]) -> list[Finding]:
    """One that several share is given once, with all their names."""
    names: dict[Finding, list[str]] = {}
    for name, notices in by_name.items():
        for notice in notices:
            names.setdefault(notice, []).append(name)
    return [notice.about(*concerned) for notice, concerned in names.items()]
