"""One message for a mistake in a TOML table: the file, the key and the mend."""

from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from tco.errors import InputError
from tco.text import printable

Model = TypeVar("Model", bound=BaseModel)
_SHOULD_BE = {
    "model_type": "should be a table, such as { key = value }",
    "dict_type": "should be a table, such as { key = value }",
    "tuple_type": "should be a list in square brackets",
    "path_type": "should be a file's path, in quotes",
    "string_type": "should be text, in quotes",
    "string_too_short": "should not be empty",
    "float_type": "should be a number, with no quotes or unit",
    "int_type": "should be a whole number, with no quotes or decimal point",
    "bool_type": "should be true or false",
    "bool_parsing": "should be true or false",
}


class Mistake(InputError):
    """With what a front end needs to word it for a box of its own, which shows neither the file nor the key."""

    def __init__(self, message: str, steps: tuple[str | int, ...] = (), kind: str = "", bound: Any = None) -> None:
        super().__init__(message)
        self.steps = steps
        """The way to the key, or to the table whose keys contradict each other."""
        self.kind = kind
        """Pydantic's name for the fault, such as `less_than_equal`. A table's own rule gives `value_error`."""
        self.bound = bound


def validated(model: type[Model], data: Mapping[str, Any], origin: str, **context: Any) -> Model:
    """`data` as a `model`, or an InputError. `folder=` makes paths relative to that folder."""
    try:
        return model.model_validate(data, context=context)
    except ValidationError as error:
        raise _mistake(error, model, data, origin) from None


def _mistake(error: ValidationError, model: type[BaseModel], data: Mapping[str, Any], origin: str) -> Mistake:
    """Describes one mistake. A newer version or a misspelt key goes first, since it causes the others."""
    problems = error.errors()
    version = data.get("version")
    if any(problem["loc"] == ("version",) for problem in problems) and isinstance(version, int) and version > 1:
        return Mistake(f"{origin}: version {version} is newer than this tco reads. Upgrade tco.")
    problem = min(problems, key=lambda each: each["type"] != "extra_forbidden")
    steps = [step for step in problem["loc"] if step not in ("<value>", "<table>", "<list>")]
    owner, key = _place(steps, data)
    if problem["type"] == "extra_forbidden":
        sentence = f"{key} is not a known key. {_mend_for_key(model, steps)}"
    else:
        sentence = _sentence(key, problem)
    message = printable(f"{origin}: {owner}{sentence}{'' if sentence.endswith(('.', '?')) else '.'}")
    bound = next((value for name, value in problem.get("ctx", {}).items() if name in ("gt", "ge", "lt", "le")), None)
    return Mistake(message, tuple(steps), problem["type"], bound)


def nearest(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the likeliest of `choices`, or else all of them."""
    choices = list(choices)
    plain = word[:100].lower().replace("-", "_").replace(" ", "_")
    longer = [choice for choice in choices if choice.startswith(f"{plain}_") or choice.endswith(f"_{plain}")]
    close = longer or get_close_matches(plain, choices, n=1)
    return f"Did you mean {close[0]}?" if close else f"Use one of: {', '.join(choices)}."


def keys_of(model: type[BaseModel]) -> dict[str, str]:
    """Each key as a file spells it, with the field that holds it."""
    return {field.alias or name: name for name, field in model.model_fields.items()}


def section_at(model: type[BaseModel], key: str) -> type[BaseModel] | None:
    """The model of the table, or of each table, that `key` holds."""
    field = model.model_fields.get(keys_of(model).get(key, key))
    return next(_models_in(field.annotation), None) if field else None


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _place(steps: list[str | int], data: Mapping[str, Any]) -> tuple[str, str]:
    """The candidate or workload that the mistake is in, if any, and the dotted key within it."""
    owner = ""
    if (
        len(steps) > 1
        and steps[0] in ("candidate", "candidates", "workload", "workloads")
        and isinstance(steps[1], int)
    ):
        kind = str(steps[0]).removesuffix("s")
        entry = data[str(steps[0])][steps[1]]
        name = entry.get("name") if isinstance(entry, dict) else None
        owner = f"{kind} {name!r}: " if name and isinstance(name, str) else f"{kind} {steps[1] + 1}: "
        steps = steps[2:]
    key = "".join(f" (item {step + 1})" if isinstance(step, int) else f".{step[:80]}" for step in steps)
    return owner, key.lstrip(".")


def _sentence(key: str, problem: ErrorDetails) -> str:
    kind, value, limits = problem["type"], problem["input"], problem.get("ctx", {})
    if key == "candidate":
        return "needs at least one candidate. Start each with [[candidate]], in double brackets, then its name"
    if kind == "missing":
        return f"{key} is missing. Add it"
    if kind == "value_error":
        return f"{key}: {limits['error']}" if key else str(limits["error"])
    if kind in ("too_short", "too_long"):
        bound = f"at least {limits['min_length']}" if kind == "too_short" else f"at most {limits['max_length']}"
        return f"{key} has {limits['actual_length']} items. Give {bound}"
    should = _SHOULD_BE.get(kind) or problem["msg"].removeprefix("Input ")
    if key == "version":
        should = "should be 1, with no quotes"
    if limits.get("le", limits.get("lt")) == 1 and 1 < value <= 100:
        should += f". It is a share: write {value:g}% as {value / 100:g}"
    shown = "" if isinstance(value, dict | list) else f" ({repr(value)[:40]})"
    return f"{key}{shown} {should}".lstrip()


def _mend_for_key(root: type[BaseModel], steps: list[str | int]) -> str:
    section = root
    for step in steps[:-1]:
        section = section_at(section, str(step)) or section
    key = str(steps[-1])
    mend = nearest(key, keys_of(section))
    if homes := list(_homes(root, key, ""))[:2]:
        moved = f"It belongs {' or '.join(homes)}."
        return f"{mend} If not: {moved[0].lower()}{moved[1:]}" if mend.startswith("Did") else moved
    return mend


def _homes(model: type[BaseModel], key: str, prefix: str) -> Iterator[str]:
    """Where `key` is valid. A key typed below the wrong heading is as common as a misspelt one."""
    if key in keys_of(model):
        yield f"under {prefix.rstrip('.')}" if prefix else "at the top, before any [table]"
    for name in keys_of(model):
        if section := section_at(model, name):
            yield from _homes(section, key, f"{prefix}{name}.")
