"""Traffic logs in JSON, as tables: one object a request or a session, or the answer to a Prometheus range query."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tco.errors import InputError
from tco.files.headers import Header
from tco.files.limits import MAX_NESTING, MAX_TRACE_BYTES, MAX_TRACE_ROWS, check_lines, check_nesting, too_many_rows
from tco.files.table import TEXT, Table
from tco.files.text import open_text, read_text
from tco.traffic.readers.columns import role_of
from tco.traffic.readers.options import LogOptions
from tco.traffic.readers.series import figure_named, may_be_requests

Record = dict[str, Any]
_ROWS_PER_PART = 20_000
_NO_RECORD = re.compile(r"[\s\x1a]*(?:$|#|//|```)")
_USAGE = ("usage", "usageMetadata", "usage_metadata", "usage_object", "additional_usage_values")
_HOLDS_USAGE = ("response", "metadata")
_DETAILS = ("prompt_tokens_details", "input_tokens_details", "input_token_details")
_NESTS = {*_USAGE, *_HOLDS_USAGE, *_DETAILS}
_SESSION_KEYS = ("session", "agent", "session_time_s", "input_tokens", "output_tokens")


def is_json(start: str) -> bool:
    return bool(re.match(r'(?:\s*+(?:#|//|```).*+)*+\s*(?:\[\s*)?\{\s*["}]', start))


def is_prometheus(start: str) -> bool:
    return is_json(start) and bool(re.search(r'"resultType"\s*:|"metric"\s*:\s*\{[^{}]*\}\s*,\s*"values"', start))


def _holds_sessions(start: str) -> bool:
    return bool(re.search(r'"requests"\s*:\s*\[\s*\{\s*"t"\s*:', start)) and '"block_size"' in start


def first_keys(start: str) -> tuple[Header, ...]:
    """The keys of the first few objects, as far as they parse. None for a lone object, which is some tool's summary."""
    keys, decoder, end = dict.fromkeys(_SESSION_KEYS if _holds_sessions(start) else ()), json.JSONDecoder(), 0
    for count in range(0 if keys else 20):
        if count == 1 and "{" not in start[end:]:
            return ()
        try:
            record, end = decoder.raw_decode(start, start.index("{", end))
        except (ValueError, RecursionError):
            break
        keys |= dict.fromkeys(_flat(record))
    return tuple(Header(key, index) for index, key in enumerate(keys))


def record_parts(path: Path, start: str, options: LogOptions) -> Iterator[Table]:
    """Only the columns that traffic needs are kept, so prompts are never held or shown."""
    records = _records(path, start)
    if _holds_sessions(start):
        records = ((number, each) for number, session in records for each in _requests_of(session, path, number))

    @cache
    def use_of(key: str) -> str:
        header = options.mapped(Header(key, 0))
        return (
            role_of(header)
            or figure_named(header)
            or (key if may_be_requests(header) or key in ("call_type", "spend") else "")
        )

    flat = (
        (number, {k: _cell(v, use) for k, v in _flat(each).items() if (use := use_of(k))}) for number, each in records
    )
    keys, count = dict[str, None](), 0
    while batch := list(islice(flat, _ROWS_PER_PART)):
        if (count := count + len(batch)) > MAX_TRACE_ROWS:
            raise too_many_rows(path, MAX_TRACE_ROWS)
        numbers, rows = zip(*batch, strict=True)
        keys |= dict.fromkeys(key for row in rows for key in row)
        if keys:
            yield _table(path, {key: [row.get(key, "") for row in rows] for key in keys}, numbers)
    if not keys:
        raise InputError(f"{path}: holds no requests. Give each one arrival_s, input_tokens and output_tokens.")


def prometheus_tables(path: Path) -> list[Table]:
    """One for each series, headed by its metric and labels."""
    answer = _parsed(read_text(path), str(path))
    tables = []
    try:
        for series in answer if isinstance(answer, list) else answer.get("data", answer)["result"]:
            labels = dict(series.get("metric", {}))
            name = str(labels.pop("__name__", "value"))
            pairs = ", ".join(f"{key}={re.sub('[{}]', '', str(value))}" for key, value in labels.items())
            times, values = [str(time) for time, _ in series["values"]], [str(value) for _, value in series["values"]]
            columns = {"time_s": times, name + (f"{{{pairs}}}" if pairs else ""): values}
            tables += [_table(path, columns, range(1, len(times) + 1))] if times else []
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(f"{path}: is not the answer to a range query. Export it with /api/v1/query_range.") from None
    if not tables:
        raise InputError(f"{path}: the query found no samples. Check its metric and its period.")
    return tables


def _records(path: Path, start: str) -> Iterator[tuple[int, Record]]:
    for number, record in _values(path, start):
        if not isinstance(record, dict):
            raise InputError(f"{path}, row {number}: is not a JSON object. Give one object a request.")
        yield number, record


def _values(path: Path, start: str) -> Iterator[tuple[int, Any]]:
    if start.lstrip().startswith("["):
        yield from enumerate(_parsed(read_text(path), str(path)), 1)
    elif re.match(r"\s*\{\s*\n", start):
        if not _holds_sessions(start):
            raise InputError(
                f"{path}: is one JSON document, not a trace. Give one object a line, or a list of objects."
            )
        yield 1, _parsed(read_text(path), str(path))
    else:
        check_lines(path, MAX_TRACE_ROWS)
        with open_text(path, MAX_TRACE_BYTES) as file:
            for number, line in enumerate(file, 1):
                if not _NO_RECORD.match(line):
                    yield number, _parsed(line, f"{path}, line {number}")


def _requests_of(session: Record, path: Path, number: int) -> list[Record]:
    """A session as kv-cache-tester writes it. A sub-agent's times count from its own start."""

    def turns(requests: list[Record], agent: str, start_s: float) -> Iterator[Record]:
        for at, request in enumerate(requests):
            if "requests" in request:
                yield from turns(request["requests"], f"{agent}.{at}", start_s + request["t"])
                continue
            figures = (number, agent, start_s + request["t"], request.get("in"), request.get("out"))
            runs = [f"{first}..{last}" for first, last in request.get("hash_id_runs", ())]
            yield dict(zip(_SESSION_KEYS, figures, strict=True)) | {
                "think_s": request.get("think_time"),
                "hash_ids": request.get("hash_ids", runs),
                "block_size": session.get("block_size"),
                "hash_id_scope": session.get("hash_id_scope", "local"),
            }

    try:
        return list(turns(session["requests"], "main", 0.0))
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(
            f"{path}, line {number}: is not a session whose requests have t, in and out. Mend or remove it."
        ) from None


def _table(path: Path, columns: dict[str, list[str]], numbers: Iterable[int]) -> Table:
    headers = tuple(Header(key, index) for index, key in enumerate(columns))
    cells = {index: pd.Series(column, dtype=TEXT) for index, column in enumerate(columns.values())}
    return Table(str(path), None, headers, cells, np.fromiter(numbers, np.int64))


def _parsed(text: str, place: str) -> Any:
    if text.count("[") + text.count("{") > MAX_NESTING:
        check_nesting(text, place)
    try:
        return json.loads(text)
    except ValueError as error:
        problem = error.msg if isinstance(error, json.JSONDecodeError) else "a number is too long"
        raise InputError(f"{place}: is not valid JSON ({problem}). Is it cut short? Mend or remove it.") from None


def _flat(record: Record) -> Record:
    """With the counts of tokens lifted out of wherever a provider or a gateway keeps them."""
    if _NESTS.isdisjoint(record):
        return record
    for holder in (*(record.get(key) for key in _HOLDS_USAGE), record):
        for usage in map(holder.get, _USAGE) if isinstance(holder, dict) else ():
            if isinstance(usage, dict):
                record = record | usage
    for key in _DETAILS:
        if isinstance(details := record.get(key), dict):
            record = record | {"cached_tokens": details.get("cached_tokens", details.get("cache_read"))}
    return record


def _cell(value: Any, role: str) -> str:
    if isinstance(value, int | float):
        return str(value)
    if role == "hash_ids" and value is not None:
        return repr(value)
    if isinstance(value, list | dict):
        return "[...]"
    if isinstance(value, str):
        return value[:200].encode(errors="replace").decode().strip()
    return "" if value is None else str(value)
