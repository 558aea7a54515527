"""Hours of traffic as one week's profile, and whether two weeks have the same shape."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from tco.arrays import Floats, Ints
from tco.scenario.traffic import Bursts
from tco.traffic.burst_fit import swing_variance
from tco.units import HOURS_PER_WEEK, SECONDS_PER_HOUR

SAME_SHAPE_WITHIN = 0.05
_SCORES = ndtri((np.arange(1000) + 0.5) / 1000)


@dataclass(frozen=True)
class Week:
    """Hours of traffic, as one week."""

    mean_rps: float
    profile: Floats
    """From Monday 00:00, with a mean of 1."""
    hours: int = HOURS_PER_WEEK
    chance: float = 0.0
    """By how much an hour's rate varies at random: one standard deviation of its logarithm."""

    @staticmethod
    def of(edges_s: Floats, requests: Floats, seconds: Floats, first_hour: int = 0) -> "Week":
        """Each hour of the week weighs the same, however often it was seen. The week has the same spread of rates as
        all the hours, their highest included, in the order of the mean week's."""
        hours = np.flatnonzero(seconds >= seconds.max() / 2)
        rate_rps = requests[hours] / seconds[hours]
        of_week = (edges_s[hours] // SECONDS_PER_HOUR + first_hour).astype(int) % HOURS_PER_WEEK
        counts = np.bincount(of_week, minlength=HOURS_PER_WEEK)
        weights = seconds[hours] / counts[of_week]
        rising = np.argsort(rate_rps)
        middles = (np.arange(HOURS_PER_WEEK) + 0.5) / HOURS_PER_WEEK * weights.sum()
        rates_rps = rate_rps[rising][np.searchsorted(weights[rising].cumsum(), middles)]
        rates_rps[-1] = rate_rps.max()
        typical_rps = np.bincount(of_week, rate_rps, HOURS_PER_WEEK) / np.maximum(counts, 1)
        daily_rps = np.bincount(of_week % 24, rate_rps, 24) / np.maximum(np.bincount(of_week % 24, minlength=24), 1)
        ranks = np.argsort(np.argsort(np.where(counts > 0, typical_rps, np.resize(daily_rps, HOURS_PER_WEEK))))
        if not rates_rps.any():
            return Week(float(requests.sum() / seconds.sum()), np.ones(HOURS_PER_WEEK))
        mean_rps = float(np.average(rate_rps, weights=weights))
        return Week(mean_rps, rates_rps[ranks] / rates_rps.mean(), len(hours), _chance(hours, rate_rps))

    def without(self, bursts: Bursts, planned: "Week") -> "Week":
        """Chance makes the highest of many hours higher than its expected rate, and the simulation adds bursts again.
        So as much of it as `bursts` account for is taken out. How much it spread the hours turns on their shape, for
        which the plan's is the first guess."""
        from_swings = swing_variance(np.array([SECONDS_PER_HOUR]), bursts.sigma, bursts.tau_s)[0]
        chance = min(self.chance, float(np.sqrt(from_swings + bursts.cv**2 / self.mean_rps / SECONDS_PER_HOUR)))
        levels = np.r_[(np.arange(HOURS_PER_WEEK - 1) + 0.5) / HOURS_PER_WEEK, 1].clip(max=1 - 0.5 / self.hours)
        levels, profile = levels[np.argsort(np.argsort(self.profile))], planned.profile
        for _ in range(2):
            drawn = (np.outer(profile, np.exp(each * _SCORES)) for each in (0, chance))
            calm, spread = (np.quantile(each, levels, method="inverted_cdf") for each in drawn)
            profile = self.profile * np.divide(calm, spread, out=np.ones(HOURS_PER_WEEK), where=spread > 0)
        return replace(self, profile=profile / profile.mean(), chance=chance)

    def is_shaped_like(self, other: "Week") -> bool:
        """Whenever its busy hours fall, since the plan's clock need not be UTC."""
        mine, theirs = np.sort(self.profile), np.sort(other.profile)
        at_peak = abs(mine[-1] / theirs[-1] - 1) - self.chance
        return bool(max(np.abs(mine - theirs).mean(), at_peak) <= SAME_SHAPE_WITHIN)


def _chance(hours: Ints, rate_rps: Floats) -> float:
    """From how each hour's change differs from the same change a day earlier, which takes four hours' chance."""
    logs = np.full(hours[-1] + 1, np.nan)
    logs[hours[rate_rps > 0]] = np.log(rate_rps[rate_rps > 0])
    differences = np.abs(np.diff(logs[24:] - logs[:-24]))
    differences = differences[~np.isnan(differences)]
    return float(np.median(differences) / ndtri(0.75) / 2) if len(differences) else 0.0
