"""Made-up months and bills."""

import csv
import json
from pathlib import Path

import numpy as np

from tco.curves.observations import Observations, moment

START_S = 1_767_571_200
"""Monday, 2026-01-05."""


def month(*, rate_rps=100.0, replicas=8.0, input_tokens=200, output_tokens=50, cached=np.nan, hours=720, **more):
    """Of hourly windows. Any figure may be one for each hour."""
    figures = {
        "duration_s": 3600,
        "requests": np.resize(rate_rps, hours) * 3600,
        "input_tokens": input_tokens,
        "output_tokens": output_tokens,
        "replicas": replicas,
        "cached_prompt_share": cached,
    }
    columns = {name: np.resize(values, hours).astype(float) for name, values in figures.items()}
    return Observations(start_s=START_S + 3600.0 * np.arange(hours), **columns, origin="actual.csv", **more)


def charge(day, cost, *, days=1, service="Compute", currency="USD", category="Usage", tags=None, billed=None):
    return {
        "BilledCost": cost if billed is None else billed,
        "BillingCurrency": currency,
        "ChargeCategory": category,
        "ChargePeriodStart": moment(START_S + day * 86_400),
        "ChargePeriodEnd": moment(START_S + (day + days) * 86_400),
        "EffectiveCost": cost,
        "ServiceName": service,
        "Tags": json.dumps(tags) if tags else "NULL",
    }


def write_bill(path: Path, charges):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(charges[0]))
        writer.writeheader()
        writer.writerows(charges)
    return path
