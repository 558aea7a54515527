"""A scenario with its files read and its gaps filled: all that is known before anything is fitted or simulated."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from tco.comparison.batch_cap import was_measured_above
from tco.comparison.results import InputFile
from tco.comparison.sources import Sources
from tco.curves.model import Curve, Reading, Score
from tco.errors import InputError
from tco.finding import Finding, Notice
from tco.scenario.candidate import Candidate, ScoreFile
from tco.scenario.model import Scenario
from tco.scenario.prices import Rent
from tco.scenario.targets import LIMITS, Slo, Tier
from tco.scenario.traffic import Traffic
from tco.traffic.rate_series import RateSeries
from tco.traffic.trace import Trace
from tco.wording import listed

DEFAULT_REQUESTS_PER_DAY = 1_000_000.0
SAME_LENGTH_RATIO = 1.15
_SET_UP = ("model", "server", "hardware", "device", "devices", "precision", "max_batch", "hourly_cost", "quality")
_OVERRIDES = (
    *("model", "hardware", "device", "devices", "precision", "host_cores"),
    *("max_batch", "kv_cache_tokens", "token_budget", "caveats"),
)


@dataclass(frozen=True)
class Subject:
    """A candidate with what its files say. An API and a hybrid have no curve."""

    candidate: Candidate
    curve: Curve | None
    score: Score | None


@dataclass(frozen=True, kw_only=True)
class Study:
    stated: Scenario
    scenario: Scenario
    subjects: dict[str, Subject]
    log: Trace | RateSeries | None
    has_tokens: bool
    inputs: tuple[InputFile, ...]
    notices: tuple[Finding, ...]

    @property
    def curves(self) -> list[Curve]:
        return [subject.curve for subject in self.subjects.values() if subject.curve]

    @property
    def ranked(self) -> list[Candidate]:
        return [candidate for candidate in self.scenario.candidates if not candidate.pool_only]

    def pools_of(self, candidate: Candidate) -> tuple[Subject, ...]:
        return tuple(self.subjects[name] for name in (candidate.hybrid.pools if candidate.hybrid else [candidate.name]))


class ScenarioError(InputError):
    """A fault in the scenario itself. Whoever knows the scenario's file puts its name in front."""


@contextmanager
def naming(source: Path | None) -> Iterator[None]:
    try:
        yield
    except ScenarioError as error:
        if source is None:
            raise
        raise InputError(f"{source}: {error}") from error


@contextmanager
def in_scenario(place: str = "") -> Iterator[None]:
    """A fault in a file that the scenario names also says where the scenario names it."""
    try:
        yield
    except ScenarioError:
        raise
    except InputError as error:
        raise ScenarioError(f"{place}{error}") from error


def without_tokens(slo: Slo) -> Slo:
    """The same limits for work whose first token is its whole answer."""

    def whole(tier: Tier) -> dict[str, float | None]:
        limit_ms = min(filter(None, (tier.ttft_ms, tier.e2e_ms)), default=None)
        return {"e2e_ms": limit_ms, "attainment": tier.attainment}

    return Slo.model_validate(whole(slo) | {"also": [whole(tier) for tier in slo.also]})


def states_volume(scenario: Scenario) -> bool:
    return scenario.job is not None or bool(scenario.traffic.stated("requests_per_day", "rate_rps", "trace"))


def scenario_of_curves(paths: Sequence[Path], reading: Reading) -> Scenario:
    """One candidate for each curve, and defaults for everything else."""
    return Scenario(
        candidates=tuple(
            Candidate(name=curve.name, measurements=tuple(paths), curve=curve.name) for curve in reading.curves
        )
    )


def with_own_files(scenario: Scenario, sources: Sources) -> Scenario:
    """Each candidate names only its own file, where that file read alone gives the same curve."""

    def narrowed(candidate: Candidate) -> Candidate:
        curve = _pick_curve(candidate, sources.curves(candidate.measurements, candidate.columns).curves)
        try:
            alone = sources.curves(curve.files).curves if len(curve.files) == 1 else ()
        except InputError:
            return candidate
        is_same = [replace(each, name=curve.name) for each in alone] == [curve]
        return Candidate(name=candidate.name, measurements=curve.files) if is_same else candidate

    return scenario.model_copy(update={"candidates": tuple(map(narrowed, scenario.candidates))})


def resolve(stated: Scenario, sources: Sources) -> Study:
    subjects, notices, side_files = {}, list[Finding](), list[Path]()
    for candidate in stated.candidates:
        with in_scenario(f"candidate {candidate.name!r}: "):
            reading = sources.curves(candidate.measurements, candidate.columns) if candidate.measurements else None
            subjects[candidate.name] = _subject(candidate, reading, stated.quality.metric, sources)
        notices += reading.notices if reading else ()
        side_files += reading.side_files if reading else ()
    curves = [subject.curve for subject in subjects.values() if subject.curve]
    has_tokens = _has_tokens(stated, curves)
    with in_scenario("traffic.trace: "):
        log = sources.traffic_log(stated.traffic.trace) if stated.traffic.trace else None
    traffic = _with_defaults(stated, curves, has_tokens, log)
    filled: dict[str, object] = {"traffic": traffic, "candidates": tuple(each.candidate for each in subjects.values())}
    if not has_tokens and stated.job is None:
        filled["slo"] = without_tokens(stated.slo)
    if not has_tokens and (isinstance(log, Trace) or stated.traffic.stated("input_tokens", "output_tokens")):
        message = "The measurements have no tokens, so the traffic's lengths are ignored: every request costs the same."
        notices.append(Notice("lengths_ignored", message))
    notices += _without_effect(stated, log)
    if not has_tokens and isinstance(log, Trace):
        log = replace(log, input_tokens=log.input_tokens.clip(1, 1), output_tokens=log.output_tokens.clip(1, 1))
    return Study(
        stated=stated,
        scenario=stated.model_copy(update=filled),
        subjects=subjects,
        log=log,
        has_tokens=has_tokens,
        inputs=tuple(sources.hashed(path) for path in dict.fromkeys((*_files(stated, curves), *side_files))),
        notices=tuple(dict.fromkeys(notices)),
    )


def _without_effect(stated: Scenario, log: Trace | RateSeries | None) -> Iterator[Finding]:
    replaced = ("profile", "burstiness", "input_tokens", "output_tokens") if isinstance(log, Trace) else ("profile",)
    if log and (keys := [f"traffic.{key}" for key in replaced if key in stated.traffic.model_fields_set]):
        yield Notice("replaced_by_trace", f"The trace is replayed as it is, and takes the place of {listed(keys)}.")
    if stated.job is None and not any(tier.stated(*LIMITS) for tier in stated.slo.tiers):
        message = "[slo] states no limit, so a reply counts however late it comes. Add ttft_ms, tpot_ms or e2e_ms."
        yield Notice("no_latency_limit", message)


def shared_lengths(curves: Sequence[Curve]) -> tuple[float, float]:
    """The measured lengths that most curves share; among equals, those nearest to the other curves', then commonest."""
    measured = [_whole_requests(curve) for curve in curves]
    near = math.log(SAME_LENGTH_RATIO)

    def merit(pair: tuple[float, float]) -> tuple[float, ...]:
        gaps = [[_log_gap(pair, other) for other in lengths] for lengths in measured]
        unmet = [min(each) for each in gaps if min(each) > near]
        return -len(unmet), -sum(unmet), sum(gap <= near for each in gaps for gap in each), -sum(map(sum, gaps))

    input_tokens, output_tokens = max(sorted({pair for lengths in measured for pair in lengths}), key=merit)
    return float(round(input_tokens)), float(round(output_tokens))


def _whole_requests(curve: Curve) -> list[tuple[float, float]]:
    """Each point's lengths. Where prompts and replies were timed apart, each such prompt with each such reply."""
    pairs = [
        (max(each.input_tokens or 1, 1), max(each.output_tokens, 1)) for each in curve.points if each.output_tokens
    ]
    prompts, replies = ({pair[side] for pair in pairs} - {1} for side in (0, 1))
    return [pair for pair in pairs if min(pair) > 1] or list(product(prompts, replies)) or pairs


def _log_gap(one: tuple[float, float], other: tuple[float, float]) -> float:
    return max(abs(math.log(mine / theirs)) for mine, theirs in zip(one, other, strict=True))


def _subject(candidate: Candidate, reading: Reading | None, metric: str | None, sources: Sources) -> Subject:
    curve = None
    if reading is not None:
        curve = _pick_curve(candidate, reading.curves)
        overrides = {key: getattr(candidate, key) for key in candidate.stated(*_OVERRIDES)}
        if candidate.max_batch and was_measured_above(curve, candidate.max_batch):
            del overrides["max_batch"]
        curve = replace(curve, name=candidate.name, **overrides)
        if candidate.power and candidate.power.file:
            curve = sources.with_power(curve, candidate.power.file, candidate.power.scope)
        if curve.hourly_cost is not None and not candidate.stated("rent", "own"):
            candidate = candidate.model_copy(update={"rent": Rent(hourly=curve.hourly_cost)})
    if isinstance(candidate.quality, ScoreFile):
        return Subject(candidate, curve, sources.score(candidate.quality, metric))
    if curve and curve.score and candidate.quality is None:
        return Subject(candidate, curve, curve.score)
    value = curve.quality if curve and candidate.quality is None else candidate.quality
    return Subject(candidate, curve, None if value is None else Score(value=value))


def _pick_curve(candidate: Candidate, curves: Sequence[Curve]) -> Curve:
    names = listed([repr(curve.name) for curve in curves])
    if candidate.curve is None and len(curves) == 1:
        return curves[0]
    if candidate.curve is None and _are_parts_of_one_curve(candidate.measurements, curves):
        joined = Notice("curves_joined", f"{names} were read as one curve. If they differ, make each a candidate.")
        return replace(
            curves[0],
            points=tuple(point for curve in curves for point in curve.points),
            files=tuple(file for curve in curves for file in curve.files),
            notices=(*(notice for curve in curves for notice in curve.notices), joined),
        )
    if chosen := next((curve for curve in curves if curve.name == (candidate.curve or candidate.name)), None):
        return chosen
    fault = f"no curve is named {candidate.curve!r}" if candidate.curve else "its measurements hold several curves"
    raise ScenarioError(f'candidate {candidate.name!r}: {fault}. Pick one with curve = "NAME", from {names}.')


def _are_parts_of_one_curve(paths: Sequence[object], curves: Sequence[Curve]) -> bool:
    """Files that were listed one by one, one curve each, and that say the same about what was measured."""
    return (
        len(paths) == len(curves)
        and all(isinstance(path, Path) and path.is_file() for path in paths)
        and all(len({getattr(curve, key) for curve in curves}) == 1 for key in (*_SET_UP, "has_tokens"))
    )


def _has_tokens(scenario: Scenario, curves: Sequence[Curve]) -> bool:
    without = [curve.name for curve in curves if not curve.has_tokens]
    with_tokens = [curve.name for curve in curves if curve.has_tokens]
    with_tokens += [candidate.name for candidate in scenario.candidates if candidate.api]
    if without and with_tokens:
        raise ScenarioError(
            f"{without[0]!r} was measured without tokens and {with_tokens[0]!r} counts them, so they cannot be ranked "
            "together. Add input_tokens and output_tokens to the measurements, or compare them apart."
        )
    return not without


def _with_defaults(
    scenario: Scenario, curves: Sequence[Curve], has_tokens: bool, log: Trace | RateSeries | None
) -> Traffic:
    traffic = scenario.traffic
    filled = {} if states_volume(scenario) else {"requests_per_day": DEFAULT_REQUESTS_PER_DAY}
    missing = [key for key in ("input_tokens", "output_tokens") if getattr(traffic, key) is None]
    if not has_tokens:
        filled |= {"input_tokens": 1.0, "output_tokens": 1.0}
    elif missing and not isinstance(log, Trace):
        if not curves:
            raise ScenarioError(f"traffic.{missing[0]} is missing, and there is no curve to take it from. Add it.")
        shared = dict(zip(("input_tokens", "output_tokens"), shared_lengths(curves), strict=True))
        filled |= {key: shared[key] for key in missing}
    return traffic.model_copy(update=filled)


def _files(scenario: Scenario, curves: Sequence[Curve]) -> Iterable[Path]:
    for curve in curves:
        yield from curve.files
    for candidate in scenario.candidates:
        if isinstance(candidate.quality, ScoreFile):
            yield candidate.quality.file
        if candidate.power and candidate.power.file:
            yield candidate.power.file
    if scenario.traffic.trace:
        yield scenario.traffic.trace
