"""A log's times as arrivals: rows with a stray time left out, a long gap named, and a coarse clock spread."""

import numpy as np
import pandas as pd

from tco.arrays import Floats, Ints
from tco.finding import Finding

_STRAY_SHARE = 0.01
_SHORTEST_GAP_S = 600
_FEWEST_FOR_A_GAP = 20
_TICKS_S = (0.05, 3600.0)
_TIED_SHARE = 0.05
_FEWEST_TICKS = 10
_LEAD_IN_GAPS = 10


def without_strays(seconds: Floats, rows: Ints, origin: str) -> tuple[slice, tuple[Finding, ...]]:
    """The sorted times to keep. Strays are a few rows at an end, further from the rest than the rest lasts."""
    if len(seconds) < _FEWEST_FOR_A_GAP:
        return slice(None), ()
    few = max(int(len(seconds) * _STRAY_SHARE), 1)
    gaps_s = np.diff(seconds)
    wide = np.flatnonzero(gaps_s > max(seconds[-1 - few] - seconds[few], _SHORTEST_GAP_S))
    first, end = int(wide[wide < few].max(initial=-1)) + 1, int(wide[wide >= few].min(initial=len(gaps_s))) + 1
    if not len(wide):
        return slice(None), ()
    strays = tuple(np.sort(np.append(rows[:first], rows[end:])).tolist())
    gap_s, kept_s = float(gaps_s[wide].max()), float(seconds[end - 1] - seconds[first])
    return slice(first, end), (Finding("stray_times", origin=origin, rows=strays, gap_s=gap_s, kept_s=kept_s),)


def long_gap(seconds: Floats, rows: Ints, origin: str) -> tuple[Finding, ...]:
    if len(seconds) < _FEWEST_FOR_A_GAP:
        return ()
    at = int(np.argmax(np.diff(seconds)))
    gap_s, span_s = float(seconds[at + 1] - seconds[at]), float(seconds[-1] - seconds[0])
    if gap_s <= span_s / 2:
        return ()
    return (Finding("trace_gap", origin=origin, rows=(int(rows[at]), int(rows[at + 1])), gap_s=gap_s, span_s=span_s),)


def start_s(seconds: Floats, is_calendar: bool) -> float:
    """A log that counts from its own start keeps the wait for its first request."""
    mean_gap_s = (seconds[-1] - seconds[0]) / max(len(seconds) - 1, 1)
    return 0.0 if not is_calendar and seconds[0] <= _LEAD_IN_GAPS * mean_gap_s else float(seconds[0])


def tick_s(arrival_s: Floats) -> float | None:
    """The step of a clock so coarse that requests share a time."""
    gaps_s = np.diff(arrival_s)
    steps_s = gaps_s[gaps_s > 0]
    if len(steps_s) < _FEWEST_TICKS or len(steps_s) > (1 - _TIED_SHARE) * len(gaps_s):
        return None
    shortest_s = np.quantile(steps_s, 0.02, method="lower")
    tick = float(np.median(steps_s[steps_s < 1.5 * shortest_s]))
    is_on_tick = np.abs(steps_s / tick - np.rint(steps_s / tick)) < 0.1
    return tick if is_on_tick.mean() > 0.9 and _TICKS_S[0] <= tick <= _TICKS_S[1] else None


def spread_over_tick(arrival_s: Floats, tick: float) -> Floats:
    return np.sort(arrival_s + np.random.default_rng(0).random(len(arrival_s)) * tick)


def sessions_spread(seconds: Floats, sessions: Ints) -> Floats:
    """Times that count from each session's start, with the sessions placed at random within the longest one."""
    numbers = pd.factorize(sessions)[0]
    lengths_s = pd.Series(seconds).groupby(numbers).max().to_numpy()
    return np.asarray(
        seconds + (np.random.default_rng(0).random(len(lengths_s)) * (lengths_s.max() - lengths_s))[numbers]
    )
