"""Which of a traffic log's columns is the time, the prompt, the reply or a rate, whatever the exporter called it."""

import re
from collections.abc import Iterable
from typing import Literal

from tco.files.headers import UNITS, Header

Role = Literal["time", "date", "weekday", "input", "output", "rate", "count", "counter", "value"]
RATE_ROLES: tuple[Role, ...] = ("rate", "count", "counter", "value")

_ZONE_OR_UNIT = "(?:utc|gmt|local|iso|unix|epoch|in)*(?:[mun]?s|m?secs?|millis|(?:milli|micro|nano)?seconds|min|h)?"
_MOMENT = "(?:date)?(?:time|timestamp|ts|at)"
_TIMES = tuple(
    re.compile(f"(?:{names}){_ZONE_OR_UNIT}")
    for names in (
        "arriv(?:al|ed)(?:time|timestamp|ts|at|offset)?",
        f"(?:req|request|requested|start|started|send|sent|submit|submitted|received|created|event){_MOMENT}",
        "timestamp|datetime|dateandtime|time|ts|t|start|created|when|(?:unix|epoch)(?:time|timestamp)?|timegenerated",
        f"(?:log|logged|queued|enqueued?|invocation|end|ended|finish|finished|completed){_MOMENT}",
        "(?:time|relative)?offset|relativetime|elapsed(?:time)?|seconds?|minutes?|hours?|hourofday",
    )
)
"""The likeliest first: BurstGPT has both a `Timestamp` and an `Elapsed time`, which is a latency."""
_SIZE = "(?:tokens?|toks?|len|length|size|seqlen|sequencelength|tokens?(?:count|len|length))"
_LEAD = "(?:n|num|numberof|total|usage|genaiusage)?"
_INPUT, _OUTPUT = "input|prompt|context|prefill", "output|completion|generated|generation|gen|response|reply|decode"
_NAMES: dict[Role, re.Pattern[str]] = {
    "date": re.compile("(?:date|day)(?:utc)?"),
    "weekday": re.compile("(?:dayofweek|weekday|dow)(?:mon0)?"),
    "input": re.compile(f"{_LEAD}(?:(?:{_INPUT}|request|in){_SIZE}|tokens?(?:in|{_INPUT})|isl)"),
    "output": re.compile(f"{_LEAD}(?:(?:{_OUTPUT}|out){_SIZE}|tokens?(?:out|{_OUTPUT})|osl)"),
}
_BARE: dict[Role, str] = {"input": f"{_INPUT}|n?in", "output": f"{_OUTPUT}|n?out"}
_NOT_REQUESTS = re.compile(
    r"tok|watt|power|latenc|duration|ttft|tpot|byte|bit|cpu_|memory|util|temp|running|waiting|queue|concurren|"
    r"flight|length|cost|price|percent|(?<![a-z])(?:p\d\d|k?w|ms|errors?|failed)(?![a-z])"
)
_REQUESTS = re.compile(r"(?<![a-z])(?:req|reqs|requests?|quer(?:y|ies)|calls|hits|count|arrivals|invocations)(?![a-z])")
_RATE = re.compile(r"(?<![a-z])(?:i?rate|[rq]p[smh]|reqps|throughput)(?![a-z])")
_HISTOGRAM_COUNT = re.compile(r"(?:rate|increase)\(\s*[\w:]*(?:request|first_token)\w*_count\b")
"""A histogram of requests' latencies counts the requests too."""
_RATE_WORDS = {"rps": "/s", "qps": "/s", "reqps": "/s", "rpm": "/min", "qpm": "/min", "rph": "/h", "qph": "/h"}


def role_of(header: Header) -> Role | None:
    if _time_rank(header) is not None:
        return "time"
    for role, names in _NAMES.items():
        if names.fullmatch(header.letters) or re.fullmatch(_BARE.get(role, "(?!)"), header.letters):
            return role
    if is_not_requests(header):
        return None
    name = _metric_name(header)
    if rate_unit(header) or _RATE.search(name):
        return "rate"
    if _REQUESTS.search(name) and not name.endswith("_id"):
        return "counter" if "_total" in header.text and "increase" not in name else "count"
    return "value" if header.words[0] == "value" else None


def is_log_column(header: Header) -> bool:
    return role_of(header) is not None


def is_not_requests(header: Header) -> bool:
    """Whether the header names something else that is monitored, such as tokens, watts or a latency."""
    if _HISTOGRAM_COUNT.search(query := _without_labels(header)) and not re.search("/|_sum|_bucket", query):
        return False
    unit = header.bracketed_unit
    is_other_unit = unit is not None and "/" not in unit and unit in (*UNITS["w"], *UNITS["tokens"], "ms", "%")
    return is_other_unit or bool(_NOT_REQUESTS.search(f"{_metric_name(header)} {unit or ''}"))


def may_hold_text(header: Header) -> bool:
    """A bare `prompt` or `output` may be a length, or the text itself."""
    return any(re.fullmatch(names, header.letters) for names in _BARE.values())


def with_role(headers: Iterable[Header], role: Role) -> list[Header]:
    """Those that name the role best: `prompt_tokens` goes before `prompt`."""

    def rank(header: Header) -> int:
        return _time_rank(header) or int(may_hold_text(header))

    found = [header for header in headers if role_of(header) == role]
    return [header for header in found if rank(header) == min(map(rank, found))]


def rate_unit(header: Header) -> str | None:
    """A spelling in `UNITS["requests/s"]`, when the header says what the rate is per."""
    if header.bracketed_unit in UNITS["requests/s"] and "rate(" not in header.text:
        return header.bracketed_unit
    if re.search(r"\bi?rate\(", header.text):
        return "/min" if re.search(r"\*\s*60\b|\b60\s*\*", header.text) else "/s"
    words = _metric_name(header).split("_")
    spellings = (f"/{words[at + 1]}" for at, word in enumerate(words[:-1]) if word == "per")
    stated = next((each for each in spellings if each in UNITS["requests/s"]), None)
    return stated or next((_RATE_WORDS[word] for word in words if word in _RATE_WORDS), None)


def _metric_name(header: Header) -> str:
    return Header(_without_labels(header), header.index).key


def _without_labels(header: Header) -> str:
    """The values of Prometheus's labels may be any word."""
    return re.sub(r"\{[^{}]*\}", "", header.text[:500])


def _time_rank(header: Header) -> int | None:
    return next((rank for rank, names in enumerate(_TIMES) if names.fullmatch(header.letters)), None)
