"""The measurement table's columns, and the headers that people write for them."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, get_args

from tco.curves.model import METRICS, STATISTICS, Device, LoadPattern, PowerScope
from tco.files.headers import UNITS, Header


@dataclass(frozen=True)
class Column:
    """`name` is a field of Point or Curve. `unit` is a key of `UNITS`."""

    name: str
    kind: Literal["number", "count", "text", "date", "time"] = "number"
    unit: str = ""
    aliases: str = ""
    choices: tuple[str, ...] = ()


LATENCIES = tuple(f"{metric}_{statistic}_ms" for metric in METRICS for statistic in STATISTICS)
UNKNOWN = "unknown"
"""In `input_tokens`, for results that give no prompt length. An empty cell there is a mistake."""
LOAD_WORDS: dict[str, dict[str, str | float]] = {
    "concurrent": {"load_pattern": "closed"},
    "throughput": {"load_pattern": "closed"},
    "synchronous": {"load_pattern": "closed", "concurrency": 1},
    "poisson": {"load_pattern": "open", "arrival_cv": 1.0},
    "constant": {"load_pattern": "open", "arrival_cv": 0.0},
}
"""The load generators' words for a `load_pattern`."""
POINT_COLUMNS = (
    Column("load_pattern", "text", choices=(*get_args(LoadPattern), *LOAD_WORDS)),
    Column("concurrency", "count", "requests", "max_concurrency concurrent_requests concurrent_users users clients"),
    Column("request_rate", unit="requests/s", aliases="offered_rate offered_rps arrival_rate request_rate_per_s"),
    Column("arrival_cv"),
    Column("input_tokens", unit="tokens", aliases="prompt_tokens isl input_length input_len input_tokens_mean"),
    Column("output_tokens", unit="tokens", aliases="completion_tokens osl output_length output_len output_tokens_mean"),
    Column("input_tokens_sd", unit="tokens"),
    Column("output_tokens_sd", unit="tokens"),
    Column("cached_prompt_share", unit="share"),
    Column(
        "output_tokens_per_s", unit="tokens/s", aliases="output_throughput output_tokens_throughput output_tokens_s"
    ),
    Column("requests_per_s", unit="requests/s", aliases="request_throughput achieved_rps requests_s"),
    *(Column(name, unit="ms") for name in LATENCIES),
    Column("requests", "count", "requests"),
    Column("errors", "count", "requests", "failed failed_requests"),
    Column("duration_s", unit="s"),
    Column("warmup_s", unit="s"),
    Column("stagger_s", unit="s"),
    Column("started_at", "time"),
    Column("power_w", unit="w"),
    Column("power_scope", "text", choices=get_args(PowerScope)),
)
CURVE_COLUMNS = (
    Column("name", "text"),
    Column("model", "text"),
    Column("server", "text"),
    Column("hardware", "text"),
    Column("device", "text", choices=get_args(Device)),
    Column("devices", "count"),
    Column("precision", "text"),
    Column("host_cores", "count"),
    Column("max_batch", "count", "requests"),
    Column("kv_cache_tokens", "count", "tokens"),
    Column("token_budget", "count", "tokens"),
    Column("hourly_cost", unit="money/h", aliases="hourly_price cost_per_hour price_per_hour hourly_cost_usd"),
    Column("quality", unit="share"),
    Column("idle_w", unit="w", aliases="idle_power_w"),
    Column("source", "text"),
    Column("measured_on", "date"),
    Column("caveats", "text"),
)
COLUMNS = {column.name: column for column in (*CURVE_COLUMNS, *POINT_COLUMNS)}
_DERIVING_COLUMNS = (
    Column("mean_in_flight", unit="requests"),
    Column("requests_sent", "count", "requests"),
    Column("total_input_tokens", unit="tokens"),
    Column("total_output_tokens", unit="tokens"),
    Column("total_tokens_per_s", unit="tokens/s"),
    Column("output_tokens_per_s_per_device", unit="tokens/s"),
    Column("output_tokens_per_s_per_user", unit="tokens/s"),
    Column("repeat", "text"),
)
MAPPABLE = COLUMNS | {column.name: column for column in _DERIVING_COLUMNS}
"""What a home-made column can be mapped to. Those beyond the table's own only serve to derive what a row lacks."""

_SYNONYMS = {"avg": "mean", "average": "mean", "median": "p50", "e2el": "e2e", "std": "sd", "stdev": "sd"}
_SYNONYMS |= dict.fromkeys(("tok", "token"), "tokens") | dict.fromkeys(("req", "request"), "requests")
_PHRASES = {
    "time_to_first_token": "ttft",
    "time_per_output_token": "tpot",
    "end_to_end": "e2e",
    "e2e_latency": "e2e",
    "warm_up": "warmup",
}


def _spellings(key: str) -> tuple[str, str]:
    """With no separators, and as a bag of words: `p95 TTFT` is `ttft_p95`."""
    for phrase, short in _PHRASES.items():
        key = key.replace(phrase, short)
    words = [_SYNONYMS.get(word, word) for word in re.sub(r"(\d\d)(?:th)?_percentile", r"p\1", key).split("_")]
    return "".join(words), " ".join(sorted(words))


def _without_unit(name: str, unit: str) -> str:
    return name.removesuffix(f"_{unit}") if unit in ("ms", "s", "w") else name


_BY_SPELLING = {
    spelling: column
    for column in COLUMNS.values()
    for name in (column.name, *column.aliases.split())
    for key in (name, _without_unit(name, column.unit))
    for spelling in _spellings(key)
}


def _named(key: str) -> Column | None:
    return next((_BY_SPELLING[spelling] for spelling in _spellings(key) if spelling in _BY_SPELLING), None)


@lru_cache(maxsize=4096)
def column_of(header: Header) -> Column | None:
    """The column that a header names, in whatever unit."""
    if (unit := header.bracketed_unit) and "/" in unit and (rate := _named(f"{header.key}_per_s")):
        return rate
    if column := _named(header.key):
        return column
    *stem, last = header.words
    is_rate = stem[-1:] == ["per"]
    column = _named("_".join([*stem, "s"] if is_rate else stem))
    if column and column.unit != "money/h" and (f"/{last}" if is_rate else last) in UNITS[column.unit]:
        return column
    return None
