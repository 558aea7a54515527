"""The catalog in a scenario: the candidates of a model, and the prices that a candidate asks for by name."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from tco.catalog.apis import api_price, api_prices
from tco.catalog.curves import Entry, catalog_entry, entries_of_model
from tco.catalog.instances import instance_price
from tco.curves.model import Reading
from tco.curves.model_names import precision_of
from tco.curves.reading import read_curves
from tco.errors import InputError
from tco.scenario.candidate import Candidate
from tco.scenario.fields import CATALOG
from tco.scenario.mistakes import validated
from tco.scenario.model import Scenario
from tco.scenario.prices import Api, Rent
from tco.scenario.roster import free_name, with_candidates

_API_PRICES = ("input_per_m", "output_per_m", "cached_input_per_m", "cache_write_per_m")


def entry_at(measurement: object) -> Entry | None:
    """The curve that `catalog:ID` names. None for a file or a table."""
    text = str(measurement) if isinstance(measurement, Path) else ""
    return catalog_entry(text.removeprefix(CATALOG)) if text.startswith(CATALOG) else None


def entry_of(candidate: Candidate) -> Entry | None:
    return entry_at(candidate.measurements[0]) if candidate.measurements else None


def catalog_reading(entry: Entry) -> Reading:
    """Its one curve, under the catalog's names for it and for its model."""
    (curve,) = read_curves([entry.path]).curves
    return Reading((replace(curve, name=entry.id, model=entry.model, files=(Path(CATALOG + entry.id),)),))


def model_candidates(name: str) -> list[dict[str, Any]]:
    """Every curve of the model and every API that serves it, as a scenario's tables."""
    entries = entries_of_model(name)
    curves = [{"name": entry.id, "measurements": [CATALOG + entry.id]} for entry in entries]
    prices = api_prices(entries[0].model)
    providers = [price.model.partition("/")[0].replace("huggingface_", "hf-") for price in prices]
    apis: list[dict[str, Any]] = []
    for provider, price in zip(providers, prices, strict=True):
        wanted = f"{provider}-{'api' if providers.count(provider) == 1 else Path(price.model).name}"
        apis.append({"name": free_name(wanted, (each["name"] for each in apis)), "api": {"model": price.model}})
    return [*curves, *apis]


def model_scenario(name: str) -> Scenario:
    title = f"{entries_of_model(name)[0].model}, from the catalog"
    return validated(Scenario, {"name": title, "candidate": model_candidates(name)}, title)


def with_model(scenario: Scenario, name: str) -> Scenario:
    """What the scenario has already, perhaps at its own price, is not added again."""
    held = [each.api.model for each in scenario.candidates if each.api]
    held += [CATALOG + entry.id for entry in map(entry_of, scenario.candidates) if entry]
    added = [
        table
        for table in model_candidates(name)
        if (table["api"]["model"] if "api" in table else table["measurements"][0]) not in held
    ]
    return with_candidates(scenario, added)


def with_listed_prices(scenario: Scenario) -> Scenario:
    """Each price that was left to a list is written out, with its source and date. A stated price always stays."""
    candidates = []
    for candidate in scenario.candidates:
        try:
            listed = _listed(candidate)
        except InputError as error:
            raise InputError(f"candidate {candidate.name!r}: {error}") from error
        if "priced_on" in listed and scenario.currency != "USD":
            raise InputError(
                f"candidate {candidate.name!r}: the catalog's prices are in USD, and the scenario is in "
                f"{scenario.currency}. State its prices in {scenario.currency}, or remove currency."
            )
        candidates.append(candidate.model_copy(update=listed))
    return scenario.model_copy(update={"candidates": tuple(candidates)})


def _listed(candidate: Candidate) -> dict[str, Any]:
    if candidate.api:
        return _listed_api(candidate, candidate.api)
    entry, rent = entry_of(candidate), candidate.rent
    if entry and not candidate.has_price:
        rent = Rent(instance=entry.instance)
    if rent is None or rent.instance is None or "hourly" in rent.model_fields_set:
        return {}
    price = instance_price(rent.instance)
    filled: dict[str, Any] = {"hourly": price.hourly}
    source = f"{price.instance}: {price.source}"
    if entry and entry.instance == price.instance:
        source = entry.price_source
        if entry.replicas_per_instance > 1 and "replicas_per_instance" not in rent.model_fields_set:
            filled["replicas_per_instance"] = entry.replicas_per_instance
    return {"rent": rent.model_copy(update=filled), "price_source": source, "priced_on": price.priced_on}


def _listed_api(candidate: Candidate, api: Api) -> dict[str, Any]:
    """Whoever states both main prices has a price list of their own, so none is looked up."""
    if api.model is None or {"input_per_m", "output_per_m"} <= api.model_fields_set:
        return {}
    price = api_price(api.model)
    stated = [key for key in _API_PRICES if key in api.model_fields_set]
    listed = {key: getattr(price, key) for key in _API_PRICES if key not in stated and getattr(price, key) is not None}
    source = f"{price.model}: {price.source}" + f"; {' and '.join(stated)} as stated" * bool(stated)
    about = {"model": price.serves, "precision": precision_of(price.model)}
    unstated = {key: value for key, value in about.items() if value and not candidate.stated(key)}
    return {"api": api.model_copy(update=listed), "price_source": source, "priced_on": price.priced_on, **unstated}
