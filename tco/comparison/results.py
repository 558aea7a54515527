"""The answer. Every output draws from one `Comparison`. Counts, tokens, energy and money are per month."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tco.arrays import Floats
from tco.cost.energy import JOULES_PER_KWH, PowerDraw
from tco.cost.lines import Bill
from tco.curves.model import Curve, Point, Score
from tco.finding import Finding
from tco.scenario.candidate import Candidate
from tco.scenario.model import Scenario
from tco.sim.fit import Fit
from tco.sizing.task import Method
from tco.sizing.usage import PoolUsage, Served, SimResult, Sizing
from tco.traffic.demand import Demand

Status = Literal["ok", "fails_quality", "fails_slo", "unpriced"]
StepKey = Literal["peak", "lengths", "slo", "bursts", "quiet_hours", "whole_replicas", "missed", "overheads"]


@dataclass(frozen=True)
class Range:
    """The best estimate, and what the fit, the measurements' blind spots and the sampling allow."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class Requests:
    """offered = useful + late + rejected + timed_out + lost, exactly."""

    offered: int
    useful: int
    late: int
    rejected: int
    timed_out: int
    lost: int
    retries: int
    below_quality: int
    """Those of `late` that came in time, from a candidate that fails the quality gate."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Energy:
    """Every figure includes PUE. On servers already owned it is only what the traffic adds to idle."""

    kwh: float
    peak_kw: float
    """With every replica that ever runs under full load."""
    co2_kg: float | None
    is_estimate: bool
    """The watts were not read at the wall."""
    hourly_kw: Floats | None = None
    """For each step of the timeline."""

    @property
    def joules(self) -> float:
        return self.kwh * JOULES_PER_KWH


@dataclass(frozen=True, kw_only=True, eq=False)
class PoolCost:
    """What one pool holds and pays."""

    replica_hours: float
    """Paid for: every bought slot, and every reserved or running replica."""
    servers: int | None = None
    """Bought, or taken from those already owned. None unless the hardware is owned."""
    reserved_replicas: int = 0
    bill: Bill | None = None
    """None when there is no price."""
    fully_loaded: Bill | None = None
    """For servers already owned, when their price is given: the bill as if they had been bought for this."""
    energy: Energy | None = None
    left_out: tuple[str, ...] = ()
    """The costs that count as zero because nothing was given, by scenario key; "energy" when it cannot be priced."""


@dataclass(frozen=True, kw_only=True, eq=False)
class PoolResult:
    """One kind of replica, or a hosted API. A plain candidate has one pool, of its own name; a hybrid has two."""

    name: str
    candidate: Candidate
    """Its prices: `rent` (filled in from the curve's `hourly_cost` if need be), `own` or `api`, or none of them."""
    curve: Curve | None
    fit: Fit | None
    """Both None for a hosted API."""
    score: Score | None
    power: PowerDraw | None
    usage: PoolUsage | None
    cost: PoolCost | None
    """Both None when no fleet passes at any size."""
    traffic_share: float | None = None
    cost_share: float | None = None


@dataclass(frozen=True, kw_only=True)
class PeakCost:
    """One replica flat out: the figure that vendors publish. Never rank by it."""

    hourly: float
    """Its rent or share of a server, loaded energy and software, without per-fleet operations."""
    point: Point
    """The measurement with the highest throughput, which gives the lengths."""
    per_m_tokens: float | None
    per_1k_requests: float | None


@dataclass(frozen=True)
class Step:
    """From cost at peak to real cost, in the comparison's `unit`. The amounts, the first included, add up to it."""

    key: StepKey
    label: str
    amount: float


@dataclass(frozen=True)
class Payback:
    """The hours of full use after which a bought server has cost as much as renting `against`. None for never."""

    against: str
    hours: float | None


@dataclass(frozen=True, kw_only=True, eq=False)
class CandidateResult:
    name: str
    colour: int
    """Its place among the scenario's ranked candidates, so that it keeps its colour in every chart."""
    candidate: Candidate
    model: str | None
    status: Status
    reason: str | None
    """Why the status is not ok."""
    why_lost: str | None = None
    """`reason`, or how it compares with the cheapest of its ranking. None for the cheapest."""
    pools: tuple[PoolResult, ...]
    sizing: Sizing
    usage: SimResult | None
    """The chosen fleet. None when no fleet passes at any size, and then so is all that follows from a fleet."""
    served: Served
    requests: Requests
    useful_input_tokens: float
    useful_output_tokens: float
    replicas: int | None = None
    replicas_range: tuple[int, int] | None = None
    spare_replicas: int = 0
    replica_hours: float | None = None
    utilisation: float | None = None
    bill: Bill | None = None
    """The pools' lines and, for a hybrid, one more for its own `operations_per_month`. None when unpriced."""
    monthly_total: Range | None = None
    fully_loaded: Bill | None = None
    spare_cost: float | None = None
    """What one more spare would add to the bill."""
    cost_per_m_useful_tokens: Range | None = None
    cost_per_1k_useful_requests: Range | None = None
    unit_cost: Range | None = None
    """Whichever of those two the comparison ranks by."""
    peak: PeakCost | None = None
    steps: tuple[Step, ...] = ()
    paybacks: tuple[Payback, ...] = ()
    energy: Energy | None = None
    joules_per_useful_token: float | None = None
    left_out: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()
    notices: tuple[Finding, ...] = ()

    @property
    def has_poor_fit(self) -> bool:
        return any(pool.fit and pool.fit.poor for pool in self.pools)


@dataclass(frozen=True, kw_only=True)
class Tipping:
    """The price at which the runner-up would cost the same as the winner, all else equal."""

    candidate: str
    key: str
    """rent.hourly, own.price or api.output_per_m (the other rates move with it); else monthly_cost, the whole bill."""
    now: float
    wins_below: float | None
    """None when it would lose even if that were free."""
    sentence: str


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """Candidates that may be compared: all of them, or those of one model when there is no quality gate."""

    model: str | None
    names: tuple[str, ...]
    """The ok ones from the cheapest, then the unpriced, then those that fail."""
    winner: str | None
    too_close: tuple[str, ...] = ()
    """The ok candidates whose range overlaps the winner's."""
    tipping: Tipping | None = None


@dataclass(frozen=True)
class Assumption:
    """A default that bears on the result. `key` is the scenario key that would replace it."""

    key: str
    text: str
    candidates: tuple[str, ...] = ()
    """Empty when it holds for the whole scenario."""


@dataclass(frozen=True)
class InputFile:
    path: Path
    sha256: str


@dataclass(frozen=True)
class OtherVolume:
    requests_per_day: float
    winners: tuple[str | None, ...]
    """One for each ranking."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Comparison:
    scenario: Scenario
    """Resolved: the volume, the lengths and prices from the curves are filled in. Comparing it gives these numbers."""
    stated: Scenario
    """As the user gave it."""
    method: Method
    demand: Demand
    has_tokens: bool
    candidates: tuple[CandidateResult, ...]
    """In the scenario's order, without those that are `pool_only`."""
    rankings: tuple[Ranking, ...]
    recommended: str | None
    too_close_to_call: bool
    verdict: str
    """One sentence."""
    qualifiers: tuple[str, ...]
    """Sentences that belong beside it: provisional, conditional, a poor fit, the tipping price, other volumes."""
    caveats: tuple[str, ...]
    """What the measurements' authors warn of, each with the candidates that it concerns. The verdict repeats them."""
    assumptions: tuple[Assumption, ...]
    notices: tuple[Finding, ...]
    """About the whole comparison. Each candidate has its own too: `all_notices` gives both."""
    inputs: tuple[InputFile, ...]
    other_volumes: tuple[OtherVolume, ...] = ()

    @property
    def unit(self) -> str:
        return unit_of(self.has_tokens)

    @property
    def ranked(self) -> tuple[CandidateResult, ...]:
        return tuple(self.named(name) for ranking in self.rankings for name in ranking.names)

    @property
    def any_passes(self) -> bool:
        """Whether some candidate meets the SLO and the quality gate, priced or not."""
        return any(candidate.status in ("ok", "unpriced") for candidate in self.candidates)

    @property
    def all_notices(self) -> tuple[Finding, ...]:
        """The comparison's, then the candidates'."""
        return (*self.notices, *named_notices({each.name: each.notices for each in self.candidates}))

    def named(self, name: str) -> CandidateResult:
        return next(candidate for candidate in self.candidates if candidate.name == name)


def unit_of(has_tokens: bool) -> str:
    """What a cost is per. Tokens are output tokens."""
    return "million useful tokens" if has_tokens else "thousand useful requests"


def named_notices(by_name: Mapping[str, Sequence[Finding]]) -> list[Finding]:
    """One that several share is given once, with all their names."""
    names: dict[Finding, list[str]] = {}
    for name, notices in by_name.items():
        for notice in notices:
            names.setdefault(notice, []).append(name)
    return [notice.about(*concerned) for notice, concerned in names.items()]
