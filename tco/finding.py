"""What the model layers have to say: a code and its values. `tco.report.sentences` puts them into words."""

import copy
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, init=False)
class Finding:
    """`code` is stable, for programs. The values are hashable, so that equal findings can be said once."""

    code: str
    items: tuple[tuple[str, Any], ...]
    names: tuple[str, ...]
    """The candidates or curves that it concerns, once it stands in a list beside those of others."""
    pool: str | None
    """The pool of a hybrid that it concerns."""

    def __init__(self, code: str, /, **values: Any) -> None:
        vars(self).update(code=code, items=tuple(values.items()), names=(), pool=None)

    @property
    def values(self) -> dict[str, Any]:
        return dict(self.items)

    def about(self, *names: str) -> "Finding":
        return self._with(names=names)

    def of_pool(self, pool: str) -> "Finding":
        return self._with(pool=pool)

    def _with(self, **fields: Any) -> "Finding":
        changed = copy.copy(self)
        vars(changed).update(fields)
        return changed
