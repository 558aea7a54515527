"""What became of a month's requests, in whole numbers that add up."""

from dataclasses import dataclass

from tco.sim.result import Served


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


def whole_requests(served: Served, is_useful: bool) -> Requests:
    """Each outcome is rounded, and the largest takes up the difference from the rounded total."""
    counts = [round(count) for count in (served.on_time, served.late, served.rejected, served.timed_out, served.lost)]
    offered = round(served.offered)
    for index in sorted(range(len(counts)), key=counts.__getitem__, reverse=True):
        counts[index] = max(counts[index] + offered - sum(counts), 0)
    on_time, late, rejected, timed_out, lost = counts
    below_quality = 0 if is_useful else on_time
    return Requests(
        offered=offered,
        useful=on_time - below_quality,
        late=late + below_quality,
        rejected=rejected,
        timed_out=timed_out,
        lost=lost,
        retries=round(served.retries),
        below_quality=below_quality,
    )
