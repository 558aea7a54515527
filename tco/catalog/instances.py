"""What cloud instances cost on demand, with the source and the date of each price."""

import csv
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path

from tco.catalog.nearest import nearest
from tco.errors import InputError

_GOOGLE = "Google us-central1 on demand, from Cyclenerd/google-cloud-pricing-cost-calculator"
_MULTIPLE = ", as a multiple of a smaller machine of its type"
_SOURCES = {
    "aws": ("AWS us-east-1 on demand, from aws/karpenter-provider-aws @1d92708", date(2026, 7, 20)),
    "azure": ("Azure eastus2 on demand, from Azure/karpenter-provider-azure @352646f", date(2026, 6, 18)),
    "gcp": (f"{_GOOGLE} @fd66b26", date(2026, 7, 30)),
    "gcp-multiple": (f"{_GOOGLE} @fd66b26{_MULTIPLE}", date(2026, 7, 30)),
    "gcp-july-22": (f"{_GOOGLE} @08440e7", date(2026, 7, 22)),
    "gcp-july-22-multiple": (f"{_GOOGLE} @08440e7{_MULTIPLE}", date(2026, 7, 22)),
    "lenovo": ("Google on demand, region not stated, as quoted in Lenovo Press LP2368", date(2025, 12, 23)),
    "silybench": ("one GPU on demand, as quoted in tgarg01/silybench-data", date(2026, 9, 25)),
    "datareceipts": ("one GPU on demand, as quoted in datareceipts/data-receipts", date(2026, 11, 9)),
}


@dataclass(frozen=True, kw_only=True)
class InstancePrice:
    instance: str
    hourly: float
    source: str
    priced_on: date


def instance_price(name: str) -> InstancePrice:
    if row := _rows().get(name.casefold()):
        source, priced_on = _SOURCES[row["source"]]
        hourly = float(row["usd_per_hour"])
        return InstancePrice(instance=row["instance"], hourly=hourly, source=source, priced_on=priced_on)
    known = [row["instance"] for row in _rows().values()]
    raise InputError(
        f"rent.instance: there is no price for {name!r}. The nearest are {nearest(name, known)}. Name one of them, "
        "or give your own price as rent.hourly."
    )


@cache
def _rows() -> dict[str, dict[str, str]]:
    with Path(__file__).with_name("instance_prices.csv").open(encoding="utf-8", newline="") as table:
        return {row["instance"].casefold(): row for row in csv.DictReader(table)}
