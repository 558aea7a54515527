"""A Prometheus query that heads a column: the metrics that it names, and its unit where that is beyond doubt."""

import math
import re
from typing import NamedTuple

from tco.files.headers import UNITS

_NAME = r"[a-zA-Z_:][\w:]*"
_NOT_METRICS = re.compile(r"\{[^{}]*\}|\b(?:by|without) *\([^()]*\)|\bor +vector\(0\)|\boffset +\w+|> *0 *$")
_PLAIN = re.compile(
    rf"(?:\(|sum\()*(?P<before>(?:[0-9.]+\*)*)(?:\(|sum\()*"
    rf"(?:(?P<function>i?rate|increase)\({_NAME}\[(?P<window>[^\[\]]*)\]\)|{_NAME})(?P<after>(?:\)|[*/][0-9.]+)*)"
)
_WHOLE_UNITS_S = (1, 60, 3600, 86_400)


class Query(NamedTuple):
    metrics: tuple[str, ...]
    is_ratio: bool
    """Whether one metric is divided by another."""
    counted_over_s: float | None
    """A value is the count in this many seconds. None for a counter, and for arithmetic that could mean anything."""
    is_counter: bool
    is_a_sum_of_rates: bool = False
    """In requests a second, though the rates may overlap."""


def query_of(text: str) -> Query | None:
    """None for a legend in words."""
    text = re.sub(r"\s+", "", _NOT_METRICS.sub("", text[:1000].lower()))
    metrics = tuple(re.findall(rf"(?<![\w:$])({_NAME})(?=\[|\)|$|[*/+])", re.sub(r"\[[^\[\]]*\]", "[]", text)))
    is_counter = len(metrics) == 1 and metrics[0].endswith(("_total", "_count"))
    if not metrics or not (is_counter or re.search(rf"[a-z]\(\(*{_NAME}[\[(]|[a-z]:[a-z]+_", text)):
        return None
    plain = _PLAIN.fullmatch(text)
    is_ratio = len(metrics) == 2 and bool(re.search(r"\)/\(*[a-z]", text)) and not re.search(r"[*+]|/\d", text)
    if plain is None or not plain["function"]:
        functions = set(re.findall(r"(\w+)\(", text))
        is_sum = "rate(" in text and functions <= {"sum", "rate", "irate", "round"} and not re.search("[-*/^%]", text)
        return Query(metrics, is_ratio, None, is_counter and plain is not None and _factor(plain) == 1, is_sum)
    window_s = _duration_s(plain["window"]) if plain["function"] == "increase" else 1.0
    over_s = window_s * _factor(plain)
    is_clear = any(math.isclose(over_s, whole_s) for whole_s in (*_WHOLE_UNITS_S, window_s)) and over_s > 0
    return Query(metrics, False, over_s if is_clear else None, False)


def _factor(plain: re.Match[str]) -> float:
    try:
        terms = re.findall(r"([*/]?)([0-9.]+)", f"{plain['before']}1{plain['after']}")
        return math.prod(1 / float(number) if sign == "/" else float(number) for sign, number in terms)
    except (ValueError, ZeroDivisionError):
        return math.nan


def _duration_s(text: str) -> float:
    """Such as 1m30s. NaN for a dashboard's variable."""
    if not re.fullmatch(r"(?:[0-9]+(?:ms|[smhd]))+", text):
        return math.nan
    seconds = UNITS["s"] | {"m": 60.0}
    return sum(float(count) * seconds[unit] for count, unit in re.findall(r"([0-9]+)(ms|[smhd])", text))
