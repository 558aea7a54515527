"""The model table: the names that a model goes by, and the sizes that set what serving it costs."""

import csv
from functools import cache
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from tco.curves.model_names import model_family


class Model(BaseModel):
    """A row of `models.csv`."""

    model_config = ConfigDict(frozen=True)

    name: str
    aliases: str
    """Separated by spaces. A maker, a precision or `-Instruct` needs none."""
    parameters_b: float
    active_parameters_b: float
    attention_layers: int
    """Those whose cache grows with the context: not linear attention, nor a short sliding window."""
    heads: int
    kv_heads: int
    kv_values: int
    """What one KV head of one layer keeps of a token: its key and its value, or the latent vector for both."""

    @property
    def kv_values_per_token(self) -> int:
        return self.attention_layers * self.kv_heads * self.kv_values

    @property
    def flop_per_token(self) -> float:
        return 2e9 * self.active_parameters_b

    @property
    def flop_per_pair(self) -> float:
        """Attention's, for a token and one earlier token."""
        return 2.0 * self.attention_layers * self.heads * self.kv_values


def find_model(name: str) -> Model | None:
    return _by_family().get(model_family(name))


def family_of(name: str) -> str:
    """The same for one model under all its names."""
    return model_family(model.name if (model := find_model(name)) else name)


@cache
def _by_family() -> dict[str, Model]:
    with Path(__file__).with_name("models.csv").open(encoding="utf-8", newline="") as table:
        models = [Model.model_validate(row) for row in csv.DictReader(table)]
    return {model_family(name): model for model in models for name in (model.name, *model.aliases.split())}
