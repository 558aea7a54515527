"""Which of a log's columns is the time, and which hold a request's figures, whatever the exporter called them."""

import re
from collections.abc import Iterable
from functools import lru_cache

from tco.files.headers import Header
from tco.traffic.readers.options import Mapped

_ZONE_OR_UNIT = "(?:utc|gmt|local|iso|unix|epoch|in)*(?:[mun]?s|m?secs?|millis|(?:milli|micro|nano)?seconds|min|h)?"
_MOMENT = "(?:date)?(?:time|timestamp|ts|at)"
_TIMES = tuple(
    re.compile(f"(?:{names}){_ZONE_OR_UNIT}")
    for names in (
        "arriv(?:al|ed)(?:time|timestamp|ts|at|offset)?",
        f"(?:req|request|requested|start|started|send|sent|submit|submitted|received|created|event){_MOMENT}",
        "timestamp|datetime|dateandtime|time|ts|t|start|created|when|(?:unix|epoch)(?:time|timestamp)?|timegenerated",
        f"(?:log|logged|queued|enqueued?|invocation|end|ended|finish|finished|completed){_MOMENT}",
        "(?:time|relative)?offset|(?:relative|session)time|elapsed(?:time)?|seconds?|minutes?|hours?|hourofday",
    )
)
"""The likeliest first: BurstGPT has both a `Timestamp` and an `Elapsed time`, which is a latency."""
_SIZE = "(?:tokens?|toks?|len|length|size|seqlen|sequencelength|tokens?(?:count|len|length))"
_LEAD = "(?:n|num|numberof|total|usage|genaiusage)?"
INPUT = "input|prompt|context|prefill"
OUTPUT = "output|completion|generated|generation|gen|response|reply|decode|candidates"
_CACHED = "cached(?:prompt|input|content)?|(?:prompt|input)cached|promptcachehit"
_DETAILS = "(?:(?:prompt|input)tokens?details)?"
_NAMES = {
    "date": "(?:date|day)(?:utc)?",
    "weekday": "(?:dayofweek|weekday|dow)(?:mon0)?",
    "input_tokens": f"{_LEAD}(?:(?:{INPUT}|request|in){_SIZE}|tokens?(?:in|{INPUT})|isl)",
    "output_tokens": f"{_LEAD}(?:(?:{OUTPUT}|out){_SIZE}|tokens?(?:out|{OUTPUT})|osl)",
    "cached_tokens": f"{_LEAD}{_DETAILS}(?:{_CACHED}){_SIZE}",
    "cache_read_tokens": f"{_LEAD}cacheread(?:input)?{_SIZE}",
    "cache_write_tokens": f"{_LEAD}cache(?:creation|write)(?:input)?{_SIZE}",
    "thought_tokens": "thoughtstokencount",
    "total_tokens": "(?:usage)?totaltokens",
    "conversation": "(?:conversation|conv|session|thread|chat|dialog|dialogue)(?:id|uuid)?|genaiconversationid",
    "agent": "agent(?:id)?",
    "think_s": "think(?:time)?(?:s|ms|secs?|seconds)?",
    "hash_ids": "hashids|blockhashes",
    "hash_id_scope": "hashidscope",
    "block_size": "blocksize",
    "cache_hit": "cachehit",
    "requests": "count|(?:n|num|numberof|total)?(?:model|api)?(?:requests|requestcount)",
}
_BARE = {"input_tokens": f"{INPUT}|n?in", "output_tokens": f"{OUTPUT}|n?out"}
CLOCK_ROLES = ("time", "date", "weekday")


@lru_cache(maxsize=4096)
def role_of(header: Header) -> str | None:
    if isinstance(header, Mapped):
        return header.meaning
    if _time_rank(header) is not None:
        return "time"
    if "/" in (header.bracketed_unit or "") or re.search("(?:tok|tokens?|requests)_s$", header.key):  # A rate.
        return None
    named = (role for table in (_NAMES, _BARE) for role, names in table.items() if re.fullmatch(names, header.letters))
    return next(named, None)


def may_hold_text(header: Header) -> bool:
    """A bare `prompt` or `output` may be a length, or the text itself."""
    return any(re.fullmatch(names, header.letters) for names in _BARE.values())


def with_role(headers: Iterable[Header], role: str) -> list[Header]:
    """Those that name the role best: the user's choice goes before `prompt_tokens`, and that before `prompt`."""

    def rank(header: Header) -> int:
        return -1 if isinstance(header, Mapped) else _time_rank(header) or int(may_hold_text(header))

    found = [header for header in headers if role_of(header) == role]
    return [header for header in found if rank(header) == min(map(rank, found))]


def _time_rank(header: Header) -> int | None:
    return next((rank for rank, names in enumerate(_TIMES) if names.fullmatch(header.letters)), None)
