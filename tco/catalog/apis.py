"""What hosted APIs cost, from the list inside the `genai-prices` package. Its updater is never started."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from importlib.metadata import version
from typing import TYPE_CHECKING

from tco.catalog.models import Model, find_model
from tco.catalog.nearest import nearest
from tco.errors import InputError

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice, Provider

LISTED_ON = date(2026, 12, 25)
"""The list dates none of its prices. On this day its release 0.4.0, the oldest that is allowed, was the newest."""
_PROVIDERS_MARKS = re.compile(r"^(?:[a-z]+\.|databricks-)|-(?:v?1:0|turbo|instant|versatile|fast|maas)$")
"""What providers put around a model's own name."""


@dataclass(frozen=True, kw_only=True)
class ApiPrice:
    model: str
    """As PROVIDER/MODEL."""
    serves: str
    """The model's own name."""
    input_per_m: float
    output_per_m: float
    cached_input_per_m: float | None
    cache_write_per_m: float | None
    source: str
    priced_on: date


def api_price(name: str) -> ApiPrice:
    """`name` is PROVIDER/MODEL, with the provider's id for the model or any name of it that leaves no doubt."""
    providers, (provider_id, _, wanted) = _providers(), name.casefold().partition("/")
    for provider in (each for each in providers if each.id == provider_id):
        exact = [model for model in provider.models if model.id.casefold() == wanted]
        same = [model for model in provider.models if _serves(model, wanted)]
        if len(found := exact or same) == 1 and (price := _price(provider, found[0])):
            return price
    names = [f"{provider.id}/{model.id}" for provider in providers for model in provider.models]
    own = (model for provider in providers if provider.id == provider_id for model in provider.models)
    same_model = [f"{provider_id}/{model.id}" for model in own if model.is_match(wanted)]
    same_model += [each.model for each in api_prices(wanted or name)]
    offered = {each for each in same_model or names if each.casefold() != name.casefold()}
    raise InputError(
        f"api.model: there is no price for {name!r}. The nearest are {nearest(name, offered)}. Name one of them, or "
        "give your own input_per_m and output_per_m."
    )


def api_prices(model_name: str) -> list[ApiPrice]:
    """Every provider's, for one model. Without free and batch tiers, or a second way to one provider."""
    prices = (
        _price(provider, model)
        for provider in _providers()
        for model in provider.models
        if not model.deprecated and _serves(model, model_name)
    )
    paid = [price for price in prices if price and price.output_per_m]
    direct = {price.model.partition("/")[0] for price in paid}
    return [price for price in paid if _routed_to(price) not in direct]


def _routed_to(price: ApiPrice) -> str | None:
    """The provider behind Hugging Face's router."""
    router, _, provider = price.model.partition("/")[0].partition("_")
    return provider if router == "huggingface" else None


def _providers() -> "list[Provider]":
    from genai_prices.data import providers  # It takes half a second, and most commands never need it.

    return providers


def _serves(model: "ModelInfo", name: str) -> bool:
    wanted = find_model(name)
    return wanted is not None and wanted == _model_of(model)


def _model_of(model: "ModelInfo") -> Model | None:
    return find_model(_PROVIDERS_MARKS.sub("", model.id.casefold()))


def _price(provider: "Provider", model: "ModelInfo") -> ApiPrice | None:
    """Where it turns on the time of day, the dearest. None for what is not sold by the token."""
    by_hour = [model.get_prices(datetime.combine(LISTED_ON, time(hour), UTC)) for hour in range(24)]
    prices = max(by_hour, key=lambda each: _per_m(each, "input_mtok") or 0)
    if (input_per_m := _per_m(prices, "input_mtok")) is None:
        return None
    tiers = getattr(prices.input_mtok, "tiers", ())
    limit = f", for prompts up to {tiers[0].start:,} tokens" if tiers else ""
    return ApiPrice(
        model=f"{provider.id}/{model.id}",
        serves=known.name if (known := _model_of(model)) else model.id,
        input_per_m=input_per_m,
        output_per_m=_per_m(prices, "output_mtok") or 0.0,
        cached_input_per_m=_per_m(prices, "cache_read_mtok"),
        cache_write_per_m=_per_m(prices, "cache_write_mtok"),
        source=f"{provider.name}'s list price{limit}, from genai-prices {version('genai-prices')}",
        priced_on=LISTED_ON,
    )


def _per_m(prices: "ModelPrice", key: str) -> float | None:
    price = getattr(prices, key)
    return None if price is None else float(getattr(price, "base", price))
