"""Figures and lists as they read in a sentence, the same in every output."""

import math
from collections.abc import Sequence

from tco.scenario.targets import Tier


def figure(value: float) -> str:
    """Three significant digits, or every digit before the point: 0.0412, 1.50, 73.2, 12,480."""
    if value == 0:
        return "0"
    decimals = 2 - math.floor(math.log10(abs(float(f"{value:.3g}"))))
    return f"{value:,.{min(max(decimals, 0), 9)}f}"


def amount(value: float) -> str:
    """Three significant digits, with no padding: 0.95, 50, 1,230,000."""
    return f"{float(f'{value:.3g}'):,.15g}"


def money(value: float, currency: str) -> str:
    """As a price is written: $0.0412, $0.75, $46.20, $12,480."""
    digits = figure(abs(value))
    whole, _, decimals = digits.partition(".")
    if decimals:
        digits = f"{abs(value):.2f}" if len(decimals) == 1 else f"{whole}.{decimals.rstrip('0'):0<2}"
    sign = "-" if value < 0 else ""
    return f"{sign}${digits}" if currency == "USD" else f"{sign}{digits} {currency}"


def percent(share: float) -> str:
    """Never rounds to 0% or 100% a share that is neither."""
    if 0 < share < 0.0005:
        return "<0.1%"
    if 0.9995 <= share < 1 - 1e-9:
        return ">99.9%"
    return f"{share:.1%}".replace(".0%", "%")


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if round(count) == 1 else 's'}"


def in_hours(hours: float) -> str:
    return f"{hours:g} hour{'' if hours == 1 else 's'}"


def listed(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)


def limits(tier: Tier) -> str:
    """Such as "TTFT <= 1,000 ms and TPOT <= 50 ms for 95% of requests"."""
    named = (("TTFT", tier.ttft_ms), ("TPOT", tier.tpot_ms), ("end-to-end time", tier.e2e_ms))
    stated = [f"{name} <= {limit_ms:,.10g} ms" for name, limit_ms in named if limit_ms is not None]
    return f"{listed(stated) or 'an answer, with no latency limit,'} for {tier.attainment * 100:g}% of requests"
