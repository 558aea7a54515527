"""Numbers as people type them: 2,000,000, 2M, $1.86, 95%, 8B, 50 ms."""

from decimal import Decimal, InvalidOperation
from typing import Literal

from tco.errors import InputError

Scale = Literal["number", "percent", "billions", "share", "points"]
"""What a box holds. In a `share` 60% is 0.6, and in `points` it is 60; a plain number is itself in both."""
_POWERS = {"k": 3, "m": 6, "b": 9}


def number_from(text: str, scale: Scale = "number", unit: str = "") -> float | None:
    """In the scenario's terms, where a percentage is a share. None for an empty box. The box's `unit` may follow."""
    if not (text := text.strip()):
        return None
    bare = text.lower().removesuffix(unit.lower()).lstrip("$€£").strip()
    suffix = bare[-1:] if bare.endswith((*_POWERS, "%")) else ""
    digits = _digits(bare.removesuffix(suffix).strip())
    if digits is None or (suffix == "%" and scale in ("number", "billions")):
        raise InputError(f"{text[:40]!r} is not a number. Write it as 0.85, 2,000,000 or 2M.")
    if scale == "percent" and not suffix and 0 < abs(digits) < 1:
        raise InputError(f"This box is in percent. Write {shown(float(digits), scale)}, or {text}% if that is meant.")
    if suffix == "%":
        return float(digits.scaleb(0 if scale == "points" else -2))
    if scale == "billions":
        return float(digits.scaleb(_POWERS[suffix] - 9 if suffix else 0))
    return float(digits.scaleb(_POWERS.get(suffix, 0) - 2 * (scale == "percent")))


def _digits(text: str) -> Decimal | None:
    """Separators stand only between thousands, so that 1,5 is never taken for 15."""
    whole, point, rest = text.replace("_", ",").replace(" ", ",").partition(".")
    first, *groups = whole.split(",")
    lead = first.lstrip("+-")
    if groups and not (0 < len(lead) <= 3 and lead[0] != "0" and all(len(each) == 3 for each in groups)):
        return None
    try:
        number = Decimal("".join((first, *groups, point, rest)))
    except InvalidOperation:
        return None
    return number if number.is_finite() and abs(number.adjusted()) < 100 else None


def shown(value: float | None, scale: Scale = "number") -> str:
    return "" if value is None else f"{value * 100 if scale == 'percent' else value:,.12g}"
