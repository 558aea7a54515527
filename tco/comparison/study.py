"""A scenario with its files read and its gaps filled: all that is known before anything is fitted or simulated."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from tco.catalog.candidates import with_listed_prices
from tco.comparison.batch_cap import was_measured_above
from tco.comparison.measured_lengths import shared_lengths
from tco.comparison.results import InputFile
from tco.comparison.sources import Sources
from tco.comparison.workloads import Log, place_of, workloads_of
from tco.curves.model import Curve, Reading, Score
from tco.curves.repeats import rejoined
from tco.errors import InputError
from tco.finding import Finding
from tco.scenario.candidate import Candidate, ScoreFile
from tco.scenario.fields import CATALOG
from tco.scenario.model import Scenario
from tco.scenario.prices import Rent
from tco.scenario.targets import LIMITS, Slo, Tier
from tco.scenario.traffic import Traffic
from tco.scenario.workload import WorkloadSection
from tco.sim.workload import Workload
from tco.traffic.logged import with_log
from tco.traffic.readers.options import LogOptions
from tco.traffic.trace import Trace

DEFAULT_REQUESTS_PER_DAY = 1_000_000.0
_SET_UP = ("model", "server", "hardware", "device", "devices", "precision", "max_batch", "hourly_cost", "quality")
_OVERRIDES = (
    *("model", "hardware", "device", "devices", "precision", "host_cores"),
    *("max_batch", "kv_cache_tokens", "token_budget", "caveats"),
)


@dataclass(frozen=True, kw_only=True)
class Study:
    stated: Scenario
    scenario: Scenario
    """A lone workload stands in its top-level tables, however it was stated."""
    curve_of: Mapping[str, Curve]
    score_of: Mapping[str, Score]
    """By the name of each candidate that has one. An API and a hybrid have no curve."""
    workloads: tuple[Workload, ...]
    has_prompts: bool
    """False for work that was measured without lengths, such as a classifier's."""
    has_tokens: bool
    """Whether there are replies to count. Embeddings have prompts, and none."""
    inputs: tuple[InputFile, ...]
    notices: tuple[Finding, ...]

    @property
    def has_structure(self) -> bool:
        """Whether the hit rate of a prefix cache is a result, and not an input."""
        return any(each.demand.has_structure for each in self.workloads)

    @property
    def curves(self) -> list[Curve]:
        return list(self.curve_of.values())

    @property
    def ranked(self) -> list[Candidate]:
        return [candidate for candidate in self.scenario.candidates if not candidate.pool_only]

    def pools_of(self, candidate: Candidate) -> tuple[Candidate, ...]:
        return tuple(map(self.scenario.named, candidate.hybrid.pools)) if candidate.hybrid else (candidate,)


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
    return all(each.states_volume for each in scenario.every_workload)


def scenario_of_curves(paths: Sequence[Path], reading: Reading) -> Scenario:
    """One candidate for each curve, and defaults for everything else."""
    if all(str(path).startswith(CATALOG) for path in paths):
        return Scenario(candidates=tuple(Candidate(name=each.name, measurements=each.files) for each in reading.curves))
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
    with in_scenario():
        priced = with_listed_prices(stated)
    curve_of, score_of, notices, side_files = dict[str, Curve](), dict[str, Score](), list[Finding](), list[Path]()
    for candidate in stated.candidates:
        with in_scenario(f"candidate {candidate.name!r}: "):
            if candidate.measurements:
                reading = sources.curves(candidate.measurements, candidate.columns)
                curve_of[candidate.name] = _curve(candidate, reading, sources)
                notices += reading.notices
                side_files += reading.side_files
            if score := _score(candidate, curve_of.get(candidate.name), stated.quality.metric, sources):
                score_of[candidate.name] = score
    curves = list(curve_of.values())
    has_prompts, logged = _has_prompts(stated, curves), [_with_its_log(each, sources) for each in stated.every_workload]
    has_tokens = has_prompts and any(_has_replies(priced, each.traffic, curves, log) for each, log, _ in logged)
    sections, logs = [], []
    for as_stated, (section, log, taken) in zip(stated.every_workload, logged, strict=True):
        uses_profile = any(each.values.get("has_profile") for each in taken)
        found = (*taken, *_without_effect(as_stated, None if uses_profile else log, has_prompts))
        notices += (each.about(section.name) for each in found) if len(logged) > 1 else found
        sections.append(_with_defaults(section, curves, has_prompts, has_tokens, log))
        logs.append(_without_lengths(log) if isinstance(log, Trace) and not has_prompts else log)
    with in_scenario():
        workloads = workloads_of(stated, sections, logs)
    candidates = tuple(_priced(each, curve_of.get(each.name), has_tokens) for each in priced.candidates)
    scenario = stated.model_copy(update={"candidates": candidates, "workloads": tuple(sections)})
    return Study(
        stated=stated,
        scenario=scenario if len(sections) > 1 else scenario.serving_only(sections[0]),
        curve_of=curve_of,
        score_of=score_of,
        workloads=workloads,
        has_prompts=has_prompts,
        has_tokens=has_tokens,
        inputs=tuple(sources.hashed(path) for path in dict.fromkeys((*_files(stated, curves), *side_files))),
        notices=tuple(dict.fromkeys(notices)),
    )


def _with_its_log(workload: WorkloadSection, sources: Sources) -> tuple[WorkloadSection, Log, Sequence[Finding]]:
    """With what its log says of the traffic, and the findings about that."""
    if not (traffic := workload.traffic).trace:
        return workload, None, ()
    with in_scenario(f"{place_of(workload)}traffic.trace: "):
        log = sources.traffic_log(traffic.trace, LogOptions.of(traffic))
    traffic, log, taken = with_log(traffic, log)
    return workload.model_copy(update={"traffic": traffic}), log, taken


def _without_lengths(trace: Trace) -> Trace:
    ones = trace.input_tokens.clip(1, 1)
    return replace(trace.without_structure(), cached_tokens=None, input_tokens=ones, output_tokens=ones)


def _without_effect(stated: WorkloadSection, log: Log, has_prompts: bool) -> Iterator[Finding]:
    if not has_prompts and (isinstance(log, Trace) or stated.traffic.stated("input_tokens", "output_tokens")):
        yield Finding("lengths_ignored")
    replaced = ("profile", "burstiness", "input_tokens", "output_tokens") if isinstance(log, Trace) else ("profile",)
    if log and (keys := tuple(f"traffic.{key}" for key in replaced if key in stated.traffic.model_fields_set)):
        yield Finding("replaced_by_trace", keys=keys)
    if stated.job is None and not any(tier.stated(*LIMITS) for tier in stated.slo.tiers):
        yield Finding("no_latency_limit")


def _curve(candidate: Candidate, reading: Reading, sources: Sources) -> Curve:
    """The candidate's own, with what the scenario says of it."""
    curve = _pick_curve(candidate, reading.curves)
    overrides = {key: getattr(candidate, key) for key in candidate.stated(*_OVERRIDES)}
    if candidate.max_batch and was_measured_above(curve, candidate.max_batch):
        del overrides["max_batch"]
    curve = replace(curve, name=candidate.name, **overrides)
    power = candidate.power
    return sources.with_power(curve, power.file, power.scope) if power and power.file else curve


def _score(candidate: Candidate, curve: Curve | None, metric: str | None, sources: Sources) -> Score | None:
    if isinstance(candidate.quality, ScoreFile):
        return sources.score(candidate.quality, metric)
    if curve and curve.score and candidate.quality is None:
        return curve.score
    value = curve.quality if curve and candidate.quality is None else candidate.quality
    return None if value is None else Score(value=value)


def _priced(candidate: Candidate, curve: Curve | None, has_replies: bool) -> Candidate:
    if has_replies and candidate.api and "output_per_m" not in candidate.api.model_fields_set:
        raise ScenarioError(f"candidate {candidate.name!r}: api.output_per_m is missing. Add the price of its replies.")
    if curve and curve.hourly_cost is not None and not candidate.stated("rent", "own"):
        return candidate.model_copy(update={"rent": Rent(hourly=curve.hourly_cost)})
    return candidate


def _pick_curve(candidate: Candidate, curves: Sequence[Curve]) -> Curve:
    if candidate.curve is None and len(curves) == 1:
        return curves[0]
    if candidate.curve is None and _are_parts_of_one_curve(candidate.measurements, curves):
        joined = Finding("curves_joined", names=tuple(curve.name for curve in curves))
        return replace(
            curves[0],
            points=tuple(point for curve in curves for point in curve.points),
            files=tuple(file for curve in curves for file in curve.files),
            notices=(*(notice for curve in curves for notice in curve.notices), joined),
        )
    if chosen := next((curve for curve in curves if curve.name == (candidate.curve or candidate.name)), None):
        return chosen
    if whole := rejoined(curves, candidate.curve or candidate.name) or rejoined(curves, candidate.curve):
        return whole
    fault = f"no curve is named {candidate.curve!r}" if candidate.curve else "its measurements hold several curves"
    names = ", ".join(repr(curve.name) for curve in curves)
    raise ScenarioError(f'candidate {candidate.name!r}: {fault}. Pick one with curve = "NAME", from {names}.')


def _are_parts_of_one_curve(paths: Sequence[object], curves: Sequence[Curve]) -> bool:
    """Files that were listed one by one, one curve each, and that say the same about what was measured."""
    return (
        len(paths) == len(curves)
        and all(isinstance(path, Path) and path.is_file() for path in paths)
        and all(len({getattr(curve, key) for curve in curves}) == 1 for key in (*_SET_UP, "has_tokens"))
    )


def _has_prompts(scenario: Scenario, curves: Sequence[Curve]) -> bool:
    without = [curve.name for curve in curves if not curve.has_tokens]
    with_tokens = [curve.name for curve in curves if curve.has_tokens]
    with_tokens += [candidate.name for candidate in scenario.candidates if candidate.api]
    if without and with_tokens:
        raise ScenarioError(
            f"{without[0]!r} was measured without tokens and {with_tokens[0]!r} counts them, so they cannot be ranked "
            "together. Add input_tokens and output_tokens to the measurements, or compare them apart."
        )
    return not without


def _has_replies(scenario: Scenario, traffic: Traffic, curves: Sequence[Curve], log: Log) -> bool:
    """Work whose whole answer is one token has none. With nothing else to go by, the APIs' prices tell."""
    if any(curve.has_replies for curve in curves):
        return True
    if isinstance(log, Trace):
        return bool(log.output_tokens.max() > 1)
    if traffic.output_tokens is not None:
        return traffic.output_tokens != 1
    return not curves and any(each.api and each.api.output_per_m for each in scenario.candidates)


def _with_defaults(
    workload: WorkloadSection, curves: Sequence[Curve], has_prompts: bool, has_replies: bool, log: Log
) -> WorkloadSection:
    traffic = workload.traffic
    filled = {} if workload.states_volume else {"requests_per_day": DEFAULT_REQUESTS_PER_DAY}
    if not has_prompts:
        filled |= {"input_tokens": 1.0, "output_tokens": 1.0}
    elif not (has_replies or isinstance(log, Trace)):
        filled["output_tokens"] = 1.0
    missing = [key for key in ("input_tokens", "output_tokens") if getattr(traffic, key) is None and key not in filled]
    if missing and not isinstance(log, Trace):
        if not curves:
            raise ScenarioError(
                f"{place_of(workload)}traffic.{missing[0]} is missing, and there is no curve to take it from. Add it."
            )
        shared = dict(zip(("input_tokens", "output_tokens"), shared_lengths(curves), strict=True))
        filled |= {key: shared[key] for key in missing}
    slo = {} if has_replies or workload.job else {"slo": without_tokens(workload.slo)}
    return workload.model_copy(update={"traffic": traffic.model_copy(update=filled), **slo})


def _files(scenario: Scenario, curves: Sequence[Curve]) -> Iterable[Path]:
    for curve in curves:
        yield from curve.files
    for candidate in scenario.candidates:
        if isinstance(candidate.quality, ScoreFile):
            yield candidate.quality.file
        if candidate.power and candidate.power.file:
            yield candidate.power.file
    yield from (each.traffic.trace for each in scenario.every_workload if each.traffic.trace)
