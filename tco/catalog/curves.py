"""The shipped curves. An id never changes or goes, since scenarios refer to it as `catalog:ID`."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path

from tco.catalog.age import is_stale
from tco.catalog.instances import InstancePrice, instance_price
from tco.catalog.models import find_model
from tco.catalog.nearest import nearest
from tco.errors import InputError
from tco.finding import Finding

FOLDER = Path(__file__).with_name("curves")
_LICENCES = {
    "cost-meter": "MIT",
    "digitalocean": "MIT",
    "nvidia-inferencex": "Apache-2.0",
    "nvidia-nim": "Unknown: the figures are from NVIDIA's public documentation, and no licence came with them",
    "nvidia-own": "Apache-2.0",
    "spare-cores": "CC-BY-SA-4.0",
}


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A row of `curves.csv`, with what the first row of its measurement table says."""

    id: str
    model: str
    """Its name in the model table."""
    hardware: str
    device: str
    precision: str | None
    server: str
    source: str
    credit: str
    measured_on: date | None
    added_on: date
    caveats: str
    instance: str
    replicas_per_instance: int
    ran_on_it: bool
    """Otherwise the instance only has the same devices."""

    @property
    def path(self) -> Path:
        return FOLDER / f"{self.id}.csv"

    @property
    def licence(self) -> str:
        return _LICENCES[self.source]

    @property
    def price(self) -> InstancePrice:
        return instance_price(self.instance)

    @property
    def price_source(self) -> str:
        """Which instance prices it, and whether it ran on that one."""
        relation = "which it ran on" if self.ran_on_it else "which has the same devices"
        return f"{self.instance}, {relation}: {self.price.source}"


@dataclass(frozen=True)
class CatalogModel:
    name: str
    curves: int
    devices: tuple[str, ...]
    hardware: tuple[str, ...]


def catalog_entries(words: Sequence[str] = ()) -> tuple[Entry, ...]:
    """Those that match every word. A word matches a model under any of its names, or a part of a description."""

    def matches(entry: Entry, word: str) -> bool:
        if model := find_model(word):
            return entry.model == model.name
        described = (
            entry.id,
            entry.hardware,
            entry.device,
            entry.precision,
            entry.server,
            entry.source,
            entry.instance,
        )
        return any(word.casefold() in each.casefold() for each in described if each)

    words = [word.removeprefix("catalog:") for word in words]
    if len(words) == 1 and (entry := _entries().get(words[0].casefold())):
        return (entry,)
    return tuple(entry for entry in _entries().values() if all(matches(entry, word) for word in words))


def catalog_findings(entries: Sequence[Entry], words: Sequence[str]) -> list[Finding]:
    """What to say beside the entries that `words` matched."""
    if not entries:
        wanted = " ".join(words)
        models = {each.model for each in _entries().values()}
        known = (
            models if len(words) == 1 and (find_model(wanted) or not wanted.startswith(tuple(models))) else _entries()
        )
        return [Finding("nothing_in_catalog", wanted=wanted, nearest=nearest(wanted, known))]
    stale = [each.price.priced_on for each in entries if is_stale(each.price.priced_on)]
    return [Finding("stale_catalog_prices", curves=len(stale), oldest=min(stale))] if stale else []


def catalog_models() -> tuple[CatalogModel, ...]:
    by_model: dict[str, list[Entry]] = {}
    for entry in _entries().values():
        by_model.setdefault(entry.model, []).append(entry)
    return tuple(
        CatalogModel(
            name,
            len(entries),
            tuple(sorted({each.device for each in entries})),
            tuple(dict.fromkeys(each.hardware for each in entries)),
        )
        for name, entries in by_model.items()
    )


def catalog_entry(wanted: str) -> Entry:
    if entry := _entries().get(wanted.casefold()):
        return entry
    raise InputError(
        f"the catalog has no curve {wanted!r}. The nearest are {nearest(wanted, _entries())}. "
        "`tco catalog` lists them all."
    )


def entries_of_model(name: str) -> tuple[Entry, ...]:
    model = find_model(name)
    if entries := tuple(each for each in _entries().values() if model and each.model == model.name):
        return entries
    raise InputError(
        f"the catalog has no measured curve of {name!r}, and nothing is estimated without one. The nearest models "
        f"that it has are {nearest(name.rpartition('/')[2], {each.model for each in _entries().values()})}. To plan "
        "for this one, serve it, run `tco measure URL --out curve.csv`, and then `tco compare curve.csv`."
    )


@cache
def _entries() -> dict[str, Entry]:
    with FOLDER.with_suffix(".csv").open(encoding="utf-8", newline="") as index:
        return {row["id"]: _entry(row) for row in csv.DictReader(index)}


def _entry(row: dict[str, str]) -> Entry:
    with (FOLDER / f"{row['id']}.csv").open(encoding="utf-8", newline="") as table:
        about = next(csv.DictReader(table))
    return Entry(
        id=row["id"],
        model=row["model"],
        hardware=about["hardware"],
        device=about["device"],
        precision=about["precision"] or None,
        server=about["server"],
        source=row["source"],
        credit=about["source"],
        measured_on=date.fromisoformat(about["measured_on"]) if about.get("measured_on") else None,
        added_on=date.fromisoformat(row["added_on"]),
        caveats=about["caveats"],
        instance=row["instance"],
        replicas_per_instance=int(row["replicas_per_instance"]),
        ran_on_it=row["ran_on_it"] == "yes",
    )
