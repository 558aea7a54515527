"""What the words of a header suggest that its column holds. The figures must bear a suggestion out."""

import re
from collections.abc import Collection
from functools import lru_cache

from tco.curves.columns import COLUMNS, column_of
from tco.files.headers import UNITS, Header

_REWRITES = (
    (r"time_to_(1st|first)_token|first_token_(latency|time)|first_token", "ttft"),
    (r"(time|latency|(?<=ms))_per_(output_)?token|(inter|per)_token_latency|time_between_tokens|itl|tbt", "tpot"),
    (
        r"(end_to_end|e2el?|request|req)(_latency)|end_to_end|e2el|latency|lat|(response|resp|request)_(time|total)",
        "e2e",
    ),
    (r"tokens?|toks?", "tok"),
    (r"requests?|reqs?|queries|prompts|inferences?|infer|ops|samples|images|imgs?", "req"),
    (r"seconds?|secs?", "s"),
    (r"(tok|t)_(per_)?s|tokps", "tps"),
    (r"req_(per_)?(s|min|minute)|qps|rpm", "rps"),
    (r"throughput|tput|thpt|thr", "tput"),
    (r"avg|average", "mean"),
    (r"median|med", "p50"),
    (r"(?:p_?|q|pct_?|percentile_)(\d\d)|(\d\d)(?:th)?_(?:percentile|pct)|(\d\d)th", r"p\1\2\3"),
    (r"prompt|in|isl|prefill", "input"),
    (r"completion|generated|generation|gen|out|osl|new|response|decode", "output"),
    (r"len|length", "tok"),
    (r"conc|concurrent|parallel|parallelism|clients|users|vus|workers|c", "concurrency"),
)
"""In this order, each of whole words."""
_NOT_THE_FIGURE = frozenset({"min", "std", "sd", "stddev", "stdev", "ci", "var", "peak", "slo", "limit", "speedup"})
_BYTES = frozenset({"bytes", "kb", "mb", "gb", "kbps", "mbps", "gbps"})
_OFFERED = frozenset({"target", "offered", "requested", "arrival", "configured", "set"})
_ACHIEVED = ("achieved", "actual", "measured")
_STATISTIC = re.compile(r"p\d+|mean|max")


@lru_cache(maxsize=4096)
def suggested_name(header: Header) -> str | None:
    """A key of `MAPPABLE`. A bare `qps` is given as achieved: only the other columns can show that it was offered."""
    words = _words(header)
    if words & (_NOT_THE_FIGURE | _BYTES) or len(words) > 8:
        return None
    if "rps" in words or ({"tput", "req"} <= words and not words & {"tps", "tok"}):
        return "request_rate" if words & _OFFERED else None if words & {"failed", "error"} else "requests_per_s"
    if words & {"tps", "tput"}:
        return _token_throughput(words)
    return _latency(words) or _load(words) or _length(words) or _count(words) or _fact(words)


def time_unit_in(header: Header) -> str | None:
    """Anywhere in the header: `ttft_ms_p95` has one too."""
    words = [word for word in header.words if word in UNITS["ms"] and word not in ("min", "h", "d")]
    return header.bracketed_unit or next(iter(words), None)


def suggestions(headers: Collection[Header], taken: Collection[str]) -> dict[str, Header]:
    """For the names that are not `taken`, the likeliest of `headers`: the one that says the least besides."""
    found: dict[str, list[Header]] = {}
    for header in sorted(headers, key=lambda header: len(_words(header))):
        if not column_of(header) and (name := suggested_name(header)):
            found.setdefault(name, []).append(header)
    names = {*taken, *found}
    bare = [header for header in found.get("requests_per_s", ()) if _words(header) == {"rps"}]
    if bare and names.isdisjoint(("request_rate", "concurrency")):
        found["request_rate"] = [bare[0]]
        found["requests_per_s"].remove(bare[0])
    has_tokens = any(name.startswith(("input", "ttft", "tpot")) or name.endswith("_tokens") for name in names)
    unitless = [header for header in found.get("output_tokens_per_s", ()) if _words(header) == {"tput"}]
    if unitless and not has_tokens:
        found.setdefault("requests_per_s", []).append(unitless[0])
        found["output_tokens_per_s"].remove(unitless[0])
    return {name: each[0] for name, each in found.items() if each and name not in taken}


def _words(header: Header) -> frozenset[str]:
    unit = (header.bracketed_unit or "").replace("/", "_per_")
    text = f"{header.key}_{unit}" if "_per_" in unit or unit in ("tps", "rps", "qps", "rpm") else header.key
    text = f"{text}_pct" if header.text.rstrip(") ").endswith("%") and text[-1:].isdigit() else text
    for pattern, word in _REWRITES:
        text = re.sub(rf"(?<![^_])(?:{pattern})(?![^_])", word, text)
    return frozenset(text.split("_"))


def _token_throughput(words: frozenset[str]) -> str | None:
    if ("input" in words and "output" not in words) or "max" in words or words & {"watt", "dollar", "usd"}:
        return None
    if words & {"user", "req", "stream", "session", "client", "speed", "interactivity"}:
        return "output_tokens_per_s_per_user"
    if words & {"gpu", "device", "chip"}:
        return None if "total" in words and "output" not in words else "output_tokens_per_s_per_device"
    if ("total" in words and "output" not in words) or "input" in words:
        return "total_tokens_per_s"
    is_of_requests = any(map(_STATISTIC.fullmatch, words)) and not words & {"tput", "output", "aggregate", "system"}
    return "output_tokens_per_s_per_user" if is_of_requests else "output_tokens_per_s"


def _latency(words: frozenset[str]) -> str | None:
    statistics = [word for word in words if _STATISTIC.fullmatch(word)]
    is_bare = bool(statistics) and all(word in statistics or word in (*UNITS["ms"], "time") for word in words)
    metric = next((each for each in ("ttft", "tpot", "e2e") if each in words), "e2e" if is_bare else None)
    is_a_part = words & {"queue", "network", "normalized", "normalised", "input", "tok", "target", "sum"}
    if metric is None or is_a_part or len(statistics) > 1 or any(word.isdecimal() for word in words):
        return None
    name = f"{metric}_{statistics[0] if statistics else 'mean'}_ms"
    return name if name in COLUMNS else None


def _load(words: frozenset[str]) -> str | None:
    if "concurrency" in words and "tok" not in words:
        is_measured = words & {"mean", "p50", "actual", "effective", "observed", "achieved", "measured"}
        return "mean_in_flight" if is_measured else "concurrency"
    if "rate" in words and words - {"rate", "req"} <= _OFFERED:
        return "request_rate"
    return "requests_per_s" if words == {"achieved"} or {"rate"} < words <= {"rate", "req", *_ACHIEVED} else None


def _length(words: frozenset[str]) -> str | None:
    sides = words & {"input", "output"}
    if len(sides) != 1 or not words <= {*sides, "tok", "mean", "total", "num", "n", "per", "req", "count", "random"}:
        return None
    return f"{'total_' if 'total' in words and not words & {'mean', 'per'} else ''}{min(sides)}_tokens"


def _count(words: frozenset[str]) -> str | None:
    rest = words - {"req", "num", "n", "count", "total", "number", "of"}
    if rest and rest <= {"failed", "failures", "fail", "error", "errors"}:
        return "errors"
    if rest and rest <= {"completed", "successful", "succeeded", "success", "ok"}:
        return "requests"
    if "req" in words and not rest:
        return "requests_sent"
    is_timed = words & {"duration", "elapsed", "wall"}
    is_the_runs = words <= {"duration", "elapsed", "wall", "test", "benchmark", "run", "total", "time", "s"}
    return "duration_s" if is_timed and is_the_runs else None


def _fact(words: frozenset[str]) -> str | None:
    if "hit" in words and words & {"cache", "prefix"}:
        return "cached_prompt_share"
    if words - {"n", "num"} == {"gpus"} or words == {"gpu", "count"}:
        return "devices"
    return "model" if {"model"} < words <= {"model", "name", "id"} else None
