"""Traffic logs in JSON, as tables: one object a request, or the answer to a Prometheus range query."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from tco.errors import InputError
from tco.files.headers import Header
from tco.files.limits import MAX_NESTING, MAX_TRACE_BYTES, MAX_TRACE_ROWS, check_lines, check_nesting, too_many_rows
from tco.files.table import Table
from tco.files.text import open_text, read_text
from tco.traffic.readers.columns import is_log_column

_ROWS_PER_PART = 50_000
_NO_RECORD = re.compile(r"[\s\x1a]*(?:$|#|//|```)")
_TELLS_THE_LAYOUT = ("hash_ids", "chat_id")


def is_json(start: str) -> bool:
    return bool(re.match(r'(?:\s*+(?:#|//|```).*+)*+\s*(?:\[\s*)?\{\s*["}]', start))


def is_prometheus(start: str) -> bool:
    return is_json(start) and bool(re.search(r'"resultType"\s*:|"metric"\s*:\s*\{[^{}]*\}\s*,\s*"values"', start))


def first_keys(start: str) -> tuple[Header, ...]:
    """The keys of the first object, or none when it does not parse."""
    try:
        record, _ = json.JSONDecoder().raw_decode(start, start.index("{"))
    except (ValueError, RecursionError):
        return ()
    return tuple(Header(key, index) for index, key in enumerate(_flat(record)))


def record_parts(path: Path, start: str) -> Iterator[Table]:
    """Only the columns that a trace needs are kept, so prompts are never held or shown."""
    if start.lstrip().startswith("["):
        yield from _parts(path, enumerate(_parsed(read_text(path), str(path)), 1))
        return
    if re.match(r"\s*\{\s*\n", start):
        raise InputError(f"{path}: is one JSON document, not a trace. Give one object a line, or a list of objects.")
    check_lines(path, MAX_TRACE_ROWS)
    with open_text(path, MAX_TRACE_BYTES) as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if not _NO_RECORD.match(line))
        yield from _parts(path, ((number, _parsed(line, f"{path}, line {number}")) for number, line in lines))


def prometheus_table(path: Path) -> Table:
    """One row a sample, with the series' labels beside it."""
    answer = _parsed(read_text(path), str(path))
    try:
        results = answer if isinstance(answer, list) else answer.get("data", answer)["result"]
        rows = [(str(time), str(value), f"s{at}") for at, each in enumerate(results) for time, value in each["values"]]
        name = str(results[0].get("metric", {}).get("__name__", "")) if rows else ""
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(f"{path}: is not the answer to a range query. Export it with /api/v1/query_range.") from None
    if not rows:
        raise InputError(f"{path}: the query found no samples. Check its metric and its period.")
    headers = tuple(Header(text, index) for index, text in enumerate(("time_s", name or "value", "series")))
    return _of_frame(path, headers, pd.DataFrame(rows, index=range(1, len(rows) + 1), dtype="string"))


def _parts(path: Path, records: Iterable[tuple[int, Any]]) -> Iterator[Table]:
    flat = ((number, _object(record, path, number)) for number, record in records)
    start = list(islice(flat, 1))
    keys = [key for _, record in start for key in record if is_log_column(Header(key, 0)) or key in _TELLS_THE_LAYOUT]
    if not keys:
        raise InputError(f"{path}: holds no requests. Give each one arrival_s, input_tokens and output_tokens.")
    headers = tuple(Header(key, index) for index, key in enumerate(keys))
    rows, count = ((number, *(_cell(record.get(key)) for key in keys)) for number, record in chain(start, flat)), 0
    while batch := list(islice(rows, _ROWS_PER_PART)):
        if (count := count + len(batch)) > MAX_TRACE_ROWS:
            raise too_many_rows(path, MAX_TRACE_ROWS)
        numbers, *columns = zip(*batch, strict=True)
        yield _of_frame(path, headers, pd.DataFrame(dict(enumerate(columns)), index=list(numbers), dtype="string"))


def _of_frame(path: Path, headers: tuple[Header, ...], frame: pd.DataFrame) -> Table:
    columns = {header.index: frame[header.index].reset_index(drop=True) for header in headers}
    return Table(str(path), None, headers, columns, frame.index.to_numpy())


def _parsed(text: str, place: str) -> Any:
    if text.count("[") + text.count("{") > MAX_NESTING:
        check_nesting(text, place)
    try:
        return json.loads(text)
    except ValueError as error:
        problem = error.msg if isinstance(error, json.JSONDecodeError) else "a number is too long"
        raise InputError(f"{place}: is not valid JSON ({problem}). Is it cut short? Mend or remove it.") from None


def _object(record: Any, path: Path, number: int) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise InputError(f"{path}, row {number}: is not a JSON object. Give one object a request.")
    return _flat(record)


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    """OpenAI-style logs keep the lengths under `usage`."""
    return record | record["usage"] if isinstance(record.get("usage"), dict) else record


def _cell(value: Any) -> str:
    if isinstance(value, list | dict):
        return "[...]"
    if isinstance(value, str):
        return value[:60].encode(errors="replace").decode().strip()
    return "" if value is None else str(value)
