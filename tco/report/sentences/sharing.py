"""What the prefix cache and a shared fleet do for the bill."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tco.report.sentences import Place, words
from tco.report.wording import counted, in_hours, listed, money, percent

if TYPE_CHECKING:
    from tco.comparison.results import CacheSaving


@words
def kv_size_unknown(names: Sequence[str], place: Place) -> str:
    mend = "give it on Measurements" if place == "app" else "give kv_cache_tokens"
    return (
        f"The hit rate of {listed(names)} rests on a KV cache size that was never measured or stated, so the range is "
        f"wider; {mend}."
    )


@words
def cache_would_save(savings: Sequence[CacheSaving], currency: str) -> str:
    clauses = []
    for each in savings:
        tier, after = each.after.candidate.host_cache, each.after
        change = f"a host cache of {tier.tokens:,} tokens" if each.key == "host_cache" and tier else "prefix routing"
        fleet = f"{counted(after.replicas or 0, 'replica')}, {percent(after.cache_hit_share or 0)} cached"
        saved = f"{money(each.monthly_saving, currency)} a month" if each.monthly_saving > 0.005 else "nothing"
        clauses.append(f"{change} would save {saved} ({fleet})")
    before = savings[0].before
    return f"{before.name} finds {percent(before.cache_hit_share or 0)} of prompt tokens cached; {'; '.join(clauses)}."


@words
def per_user(name: str, cost: float, currency: str) -> str:
    return f"On {name}, a user costs {money(cost, currency)} a month."


@words
def sharing_saves(name: str, shared: float, apart: float, is_stated: bool, currency: str) -> str:
    """A stated fleet may be larger than sharing calls for."""
    sharing = f"The stated fleet of {name}" if is_stated else f"Sharing {name}"
    against = f"the {money(apart, currency)} of a fleet for each workload"
    if abs(apart - shared) <= 0.0005 * apart:
        return f"{sharing} saves nothing against {against}."
    if shared > apart:
        return f"{sharing} costs {money(shared - apart, currency)} a month more than {against}."
    return f"{sharing} saves {money(apart - shared, currency)} a month, {percent(1 - shared / apart)} of {against}."


@words
def backfill_cap(name: str, job: str, cap: int, hours: float) -> str:
    return (
        f"Setting to apply on {name}: keep at most {counted(cap, 'request')} of {job} in flight across the fleet. "
        f"A run is then done within {in_hours(hours)}."
    )
