"""What `tco inspect` shows of a traffic log: TOML to paste into a scenario, and the same as JSON."""

import textwrap
from collections.abc import Iterator
from typing import Any

from tco.report.sentences import sentence, warning_documents
from tco.scenario.prices import MOST_GROWTH_PER_YEAR
from tco.traffic.describe import TrafficDescription
from tco.traffic.reuse import Reuse
from tco.traffic.trend import FEWEST_DAYS, Trend
from tco.units import SECONDS_PER_DAY, SECONDS_PER_MONTH

_WIDTH = 80
_DAYS_PER_MONTH = SECONDS_PER_MONTH / SECONDS_PER_DAY
_CACHE_SIZES = (10_000, 100_000, *(step * 10**power for power in range(5, 12) for step in (2, 5, 10)))


def traffic_toml(description: TrafficDescription) -> str:
    """Its lines fit 80 columns."""
    lines = ["[traffic]"]
    for key, value in description.table.items():
        lines += [*_comment(sentence(description.settings[key][1])), *_toml_lines(key, value)]
    if description.reuse:
        lines += ["", *_hit_rate_lines(description, description.reuse)]
    if description.trend:
        lines += ["", *_trend_lines(description.trend)]
    elif description.format == "observations":
        lines += ["", *_comment(f"No trend is given: it takes {FEWEST_DAYS} days to tell one from the weekly rhythm.")]
    return "\n".join(lines) + "\n"


def traffic_document(description: TrafficDescription) -> dict[str, Any]:
    figures = ("span_s", "mean_rps", "mean_input_tokens", "mean_output_tokens", "block_tokens")
    reuse, trend = description.reuse, description.trend
    return {
        "file": str(description.path),
        "format": description.format,
        "requests": round(description.requests),
        **{name: getattr(description, name) for name in figures},
        "cached_prompt_share": description.cached_share,
        "hit_rates": [{"cache_tokens": size, "hit_share": share} for size, share in _hit_rates(reuse)] if reuse else [],
        "trend": trend and _trend_document(trend),
        "traffic": description.table,
        "finance": _finance(trend) if trend else {},
        "toml": traffic_toml(description),
        "warnings": warning_documents(description.notices),
    }


def _hit_rates(reuse: Reuse) -> Iterator[tuple[int, float]]:
    """Up to the first size that loses no hit."""
    for cache_tokens in _CACHE_SIZES:
        yield cache_tokens, reuse.hit_share(cache_tokens)
        if cache_tokens >= reuse.enough_tokens:
            return


def _hit_rate_lines(description: TrafficDescription, reuse: Reuse) -> Iterator[str]:
    blocks = description.block_tokens
    source = f"hash_ids, in blocks of {blocks} tokens" if blocks else "conversations"
    part = f" in the first {reuse.requests:,} requests" if reuse.requests < description.requests else ""
    logged = f" The log itself found {description.cached_share:.1%} cached." if description.cached_share else ""
    yield from _comment(
        f"The share of prompt tokens{part} that one LRU cache would hit, from the log's {source}. Running requests "
        f"take room from a real cache, and a router splits it.{logged}"
    )
    yield f"# {'cache, tokens':>16}  hit rate"
    yield from (f"# {cache_tokens:>16,}  {share:>8.1%}" for cache_tokens, share in _hit_rates(reuse))


def _trend_document(trend: Trend) -> dict[str, Any]:
    per_month, low, high = trend.growth_per(_DAYS_PER_MONTH)
    return {
        "is_clear": trend.is_clear,
        "days": trend.days,
        "change": trend.change,
        "growth_per_month": per_month,
        "growth_per_month_low": low,
        "growth_per_month_high": high,
        "growth_per_year": trend.growth_per_year,
    }


def _finance(trend: Trend) -> dict[str, float]:
    growth = min(max(round(trend.growth_per_year, 2), -0.99), MOST_GROWTH_PER_YEAR)
    return {"growth_per_year": growth} if trend.is_clear else {}


def _trend_lines(trend: Trend) -> Iterator[str]:
    per_month, low, high = trend.growth_per(_DAYS_PER_MONTH)
    rate = f"{per_month:+.1%} a month (95% range {low:+.1%} to {high:+.1%})"
    if not trend.is_clear:
        yield from _comment(f"No clear trend in {trend.days} days: {rate}.")
        return
    is_capped = trend.growth_per_year > MOST_GROWTH_PER_YEAR
    yield "[finance]"
    yield from _comment(
        f"The trend is {trend.change:+.0%} over the log's {trend.days} days, or {rate}. Carried on for a year, the "
        f"volume is {1 + trend.growth_per_year:,.2f} times today's{', more than a plan takes' if is_capped else ''}. "
        "Weeks say little about years: lower it if you do not expect it to last."
    )
    yield from _toml_lines("growth_per_year", _finance(trend)["growth_per_year"])


def _comment(text: str) -> list[str]:
    return textwrap.wrap(text, _WIDTH, initial_indent="# ", subsequent_indent="# ")


def _toml_lines(key: str, value: Any) -> list[str]:
    if isinstance(value, list):
        rows = (", ".join(f"{each:.3f}" for each in value[at : at + 8]) for at in range(0, len(value), 8))
        return [f"{key} = [", *(f"  {row}," for row in rows), "]"]
    if isinstance(value, dict):
        inline = f"{key} = {{ {', '.join(f'{name} = {each}' for name, each in value.items())} }}"
        if len(inline) < _WIDTH and not any(isinstance(each, dict) for each in value.values()):
            return [inline]
        return [line for name, each in value.items() for line in _toml_lines(f"{key}.{name}", each)]
    return [f'{key} = "{value}"' if isinstance(value, str) else f"{key} = {value:_}"]
