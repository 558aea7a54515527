"""The kinds of value that a scenario holds."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo

Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Share = Annotated[Number, Field(ge=0, le=1)]
Target = Annotated[Number, Field(gt=0, le=1)]
Count = Annotated[int, Field(strict=True, ge=0)]
PositiveCount = Annotated[int, Field(strict=True, ge=1)]
Name = Annotated[str, Field(min_length=1)]
CATALOG = "catalog:"
"""Before the id of a shipped curve, which stands where a path would."""


def _beside_the_scenario(path: Path, info: ValidationInfo) -> Path:
    folder = (info.context or {}).get("folder")
    return Path(folder) / path if folder and not str(path).startswith(CATALOG) else path


FilePath = Annotated[Path, AfterValidator(_beside_the_scenario)]
"""Relative to the `folder` in the validation context, when there is one."""


class Section(BaseModel):
    """A table of the scenario. `model_fields_set` tells what the user stated from what is a default."""

    model_config = ConfigDict(frozen=True, extra="forbid", validate_by_name=True, validate_by_alias=True)

    def stated(self, *keys: str) -> list[str]:
        """Those of `keys` that hold a value."""
        return [key for key in keys if getattr(self, key) is not None]

    def at_most_one_of(self, *keys: str) -> None:
        if len(stated := self.stated(*keys)) > 1:
            raise ValueError(f"{' and '.join(stated)} contradict each other. Keep one of them")


def shape_of(value: Any) -> str:
    """Picks the branch of a union by the value's shape, so that an error describes only the form the user meant."""
    if isinstance(value, dict | BaseModel):
        return "<table>"
    return "<list>" if isinstance(value, list | tuple) else "<value>"
