"""A whole measurement: meet the server, choose the lengths, take the idle power, and run the sweep."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from time import perf_counter

from tco.curves.model import Curve
from tco.errors import InputError
from tco.files.output import check_writable
from tco.finding import Finding
from tco.measure import saved
from tco.measure.bench import Bench
from tco.measure.endpoint import Endpoint
from tco.measure.power import mean_watts, read_watts
from tco.measure.prompts import SPREAD, Mix, OwnPrompts, read_prompts
from tco.measure.session import DEFAULT_MIXES, Session, open_session
from tco.measure.settings import Settings
from tco.measure.sweep import measure_all, point_share_s
from tco.report.sentences import sentence

REQUESTS_PER_POINT = 15
"""The default lengths are short enough for one client to finish about this many in a point."""
IDLE_SHARE = 0.03
LONGEST_IDLE_S = 10.0


@dataclass(frozen=True)
class Measurement:
    curve: Curve
    resumed_points: int
    complete: bool
    findings: tuple[Finding, ...]


async def measure(endpoint: Endpoint, settings: Settings, show: Callable[[str], None] = lambda _: None) -> Measurement:
    """Measure the server into `settings.out`, carrying on from the points that are there."""
    deadline_s = perf_counter() + settings.budget_s
    check_writable(settings.out, [settings.prompts] if settings.prompts else [])
    earlier = saved.load(settings.out)
    prompts = read_prompts(settings.prompts) if settings.prompts else ()
    if settings.power_command:
        await read_watts(settings.power_command)
    show("warming up")
    timeout_s = min(settings.timeout_s, max(settings.budget_s, 10))
    async with open_session(endpoint, settings.model, timeout_s, embeddings=settings.embeddings) as session:
        bench = await _set_up(session, settings, earlier, prompts, deadline_s, show)
        try:
            await _measure_idle_power(bench)
            await measure_all(bench, _top_concurrency(session, settings))
        except InputError as error:
            kept = f" The finished points are in {settings.out}: run the same command again to resume."
            raise InputError(f"{error}{kept if bench.curve.points else ''}") from None
    if not bench.curve.points:
        why = sentence(bench.findings[-1]) if bench.findings else "Raise --budget-s, or give shorter --lengths."
        raise InputError(f"{endpoint.url}: no point could be measured. {why}")
    if bench.skipped:
        bench.findings.append(Finding("budget_spent", left_out=len(bench.skipped), first_point=str(bench.skipped[0])))
    resumed_points = len(earlier.points) if earlier else 0
    return Measurement(bench.curve, resumed_points, not bench.skipped, _once_each(bench.findings))


def _once_each(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """A doubt that holds at many points is spelt out for the first. Each point that is left out is named."""
    alike: dict[object, list[Finding]] = defaultdict(list)
    for finding in findings:
        alike[finding if finding.code == "point_left_out" else finding.code].append(finding)
    return tuple(
        first.about(*first.names, f"and likewise at {len(others)} more") if others else first
        for first, *others in alike.values()
    )


async def _set_up(
    session: Session,
    settings: Settings,
    earlier: Curve | None,
    prompts: Sequence[str],
    deadline_s: float,
    show: Callable[[str], None],
) -> Bench:
    mixes = settings.mixes or (saved.mixes_of(earlier) if earlier else ())
    if not mixes:
        point_s = _point_s(session, settings, len(DEFAULT_MIXES), deadline_s)
        mixes = await session.default_mixes(point_s / REQUESTS_PER_POINT)
        mixes = _for_own_prompts(mixes[0]) if prompts else mixes
    elif not prompts:
        await session.check_fit(mixes)
    curve = saved.new_curve(session, settings, mixes, prompts)
    bench = Bench(
        session=session,
        settings=settings,
        mixes=mixes,
        own_prompts=OwnPrompts(prompts, sent_before=earlier is not None) if prompts else None,
        curve=saved.resumed(earlier, curve, settings.out) if earlier else curve,
        point_s=_point_s(session, settings, len(mixes), deadline_s),
        deadline_s=deadline_s,
        show=show,
    )
    if not prompts and (1 - SPREAD) * min(mix.input_tokens for mix in mixes) < 0.8 * session.ruler.shortest_tokens:
        bench.findings.append(Finding("prompts_lengthened", shortest_tokens=session.ruler.shortest_tokens))
    return bench


def _for_own_prompts(mix: Mix) -> tuple[Mix, ...]:
    """The file decides the prompts, so only the replies can differ."""
    return (mix, replace(mix, output_tokens=max(mix.output_tokens // 4, 2))) if mix.output_tokens > 1 else (mix,)


def _point_s(session: Session, settings: Settings, mixes: int, deadline_s: float) -> float:
    """One point's share of what the warm-up and the idle reading leave."""
    left_s = deadline_s - perf_counter() - (2 * _idle_s(settings) if settings.power_command else 0)
    return point_share_s(max(left_s, 0), _top_concurrency(session, settings), mixes, settings.repeats)


def _idle_s(settings: Settings) -> float:
    return min(IDLE_SHARE * settings.budget_s, LONGEST_IDLE_S)


def _top_concurrency(session: Session, settings: Settings) -> int:
    return min(session.server.max_batch or settings.max_concurrency, settings.max_concurrency)


async def _measure_idle_power(bench: Bench) -> None:
    """With the model loaded, after as long a rest as the reading takes."""
    if not bench.settings.power_command or bench.curve.idle_w is not None:
        return
    bench.show("idle power")
    idle_s = _idle_s(bench.settings)
    await asyncio.sleep(idle_s)
    idle_w = await mean_watts(bench.settings.power_command, perf_counter(), perf_counter() + idle_s)
    if idle_w is None:
        raise InputError("--power-command: most of its runs failed while the server was idle. Run it to see why.")
    bench.curve = replace(bench.curve, idle_w=idle_w)
