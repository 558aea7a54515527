"""GuideLLM's CSV report: one header row up to 0.3, and three from 0.4. Cells hold JSON and lists."""

import re
from collections.abc import Mapping, Sequence

from tco.curves.readers import guidellm, guidellm_ragged
from tco.curves.readers.fields import Fields
from tco.curves.readers.guidellm import Benchmark, run_of
from tco.curves.readers.moments import local_time
from tco.curves.readers.records import CUT_SHORT, csv_rows, embedded_json, row_fields
from tco.curves.readers.run import NotAResultError, Run, read_each
from tco.curves.readers.source import Source
from tco.errors import InputError
from tco.finding import Finding

FORMAT = "guidellm-csv"

_START = re.compile(r'"?(?:Run Info"?,"?Run Info|Type"?,"?Run Id"?,"?Id)"?,')
_TIME_LAYOUT = "%Y-%m-%d %H:%M:%S"
_OUTCOMES = ("successful", "incomplete", "errored")
_PERCENTILE_COUNT = 11
"""min, p0.1, p1, p5, p10, p25, p75, p90, p95, p99 and max."""
_OLD_PARTS = ("mean", "median", "std dev", "[min, 0.1, 1, 5, 10, 25, 75, 90, 95, 99, max]")
_NEW_PARTS = ("Mean", "Median", "Std Dev", "Percentiles")
_NEW_NAMES = {
    guidellm.E2E: "Request Latency / Successful Sec",
    guidellm.TTFT: "Time to First Token / Successful ms",
    guidellm.TPOT: "Inter Token Latency / Successful ms",
    guidellm.REQUEST_RATE: "Server Throughput / Successful Requests/Sec",
    guidellm.TOKEN_RATE: "Token Throughput / Successful Output Tokens/Sec",
    guidellm.PROMPT: "Token Metrics / Successful Input Tokens",
    guidellm.REPLY: "Token Metrics / Successful Output Tokens",
    guidellm_ragged.WITH_FIRST_TOKEN: "Time per Output Token / Successful ms",
    guidellm_ragged.ALL_TOKENS: "Token Metrics / Successful Total Tokens",
}
_ACHIEVED = f"{_NEW_NAMES[guidellm.REQUEST_RATE]} / Mean"


def recognises(source: Source) -> bool:
    return _START.match(source.text) is not None


def read(source: Source) -> list[Run]:
    rows = list(csv_rows(source))
    if rows[0][1][0] == "Type":
        return read_each(rows[1:], lambda row: run_of(_old_benchmark(row_fields(rows[0][1], row[1], row[0]))))
    if len(rows) < 4 or len({len(cells) for _, cells in rows[:3]}) > 1:
        raise source.error(f"should have three header rows of one width, and a row for each benchmark. {CUT_SHORT}")
    header = [" / ".join(filter(None, parts)) for parts in zip(*(cells for _, cells in rows[:3]), strict=True)]
    if len(rows[-1][1]) != len(header) and not source.text.endswith("\n"):
        raise InputError(f"{rows[-1][0]}: this row stops part of the way. {CUT_SHORT}")
    is_ragged = any(len(cells) != len(header) for _, cells in rows)
    sweep_ends = [] if is_ragged else _sweep_ends([row_fields(header, cells, where) for where, cells in rows[3:5]])
    return read_each(rows[3:], lambda row: run_of(_new_benchmark(header, row[1], row[0], is_ragged, sweep_ends)))


def _sweep_ends(first_rows: list[Fields]) -> list[Fields]:
    """A sweep runs one client and then flat out, and spaces its rates evenly between what those two achieved."""
    kinds = [_named_strategy(row, "Benchmark / Strategy").optional_text("type_") for row in first_rows]
    has_rates = all(row.has(_ACHIEVED) for row in first_rows)
    return first_rows if has_rates and kinds == ["synchronous", "throughput"] else []


def _old_benchmark(row: Fields) -> Benchmark:
    args = _object(row, "Args")
    names = {metric: f"Successful {metric.replace('_', ' ').capitalize()}" for metric in guidellm.METRICS}
    return Benchmark(
        where=row.where,
        strategy=args.optional_section("strategy") if args.has("strategy") else _named_strategy(row, "Name"),
        totals=Fields({outcome: row.count(f"{outcome.title()} Requests") for outcome in _OUTCOMES}, row.where),
        metrics={
            metric: _distribution([row.text(f"{name} {part}") for part in _OLD_PARTS], row.where, metric)
            for metric, name in names.items()
        },
        duration_s=row.positive("Duration"),
        warmup_s=args.optional_number("warmup_duration") or 0.0,
        measured_from=local_time(row.optional_text("Start Time"), _TIME_LAYOUT),
        model=_object(row, "Worker").optional_text("backend_model"),
        mean_in_flight=row.optional_number("Total Request concurrency mean"),
    )


def _new_benchmark(
    header: list[str], cells: list[str], where: str, is_ragged: bool, sweep_ends: Sequence[Fields]
) -> Benchmark:
    """The columns before the first distribution are the same in every row."""
    fixed = next((index for index, name in enumerate(header) if name.endswith(" / Mean")), len(header))
    row = row_fields(header[:fixed], cells[:fixed], where)
    totals = Fields({outcome: row.count(f"Request Counts / {outcome.title()}") for outcome in _OUTCOMES}, where)
    duration_s, notices = row.positive("Timings / Duration / Sec"), []
    groups = _under_header(row_fields(header, cells, where)) if len(cells) == len(header) else {}
    if totals.count("successful") and not guidellm_ragged.add_up(groups):
        if found := guidellm_ragged.realigned(cells[fixed:], totals.count("successful"), duration_s):
            groups, notices = found, [Finding("rows_realigned")]
        elif is_ragged:
            raise NotAResultError(
                where,
                f"the figures in this row of {len(cells)} cells could not be placed under its header of {len(header)}",
                "Use the JSON report of the same run",
            )
    return Benchmark(
        where=where,
        strategy=_new_strategy(row, sweep_ends),
        totals=totals,
        metrics={metric: _distribution(group, where, metric) for metric, group in groups.items()},
        duration_s=duration_s,
        warmup_s=row.optional_number("Timings / Warmup / Sec") or 0.0,
        measured_from=local_time(row.optional_text("Timings / Measure Start Time"), _TIME_LAYOUT),
        model=_object(row, "Run Info / Backend").optional_text("model"),
        notices=tuple(notices),
    )


def _under_header(row: Fields) -> Mapping[str, Sequence[str]]:
    return {
        metric: [row.values.get(f"{name} / {part}", "") for part in _NEW_PARTS]
        for metric, name in _NEW_NAMES.items()
        if row.has(f"{name} / Mean")
    }


def _distribution(cells: Sequence[str], where: str, metric: str) -> Fields:
    mean, median, std_dev, listed = cells
    percentiles = listed.strip("[] ").split(",")
    if len(percentiles) != _PERCENTILE_COUNT:
        raise InputError(f"{where}: {metric} should list {_PERCENTILE_COUNT} percentiles. {CUT_SHORT}")
    tail = dict(zip(("p90", "p95", "p99"), percentiles[-4:-1], strict=True))
    return Fields({"mean": mean, "median": median, "std_dev": std_dev, **tail}, where, f"{metric}.")


def _new_strategy(row: Fields, sweep_ends: Sequence[Fields]) -> Fields:
    """Up to 0.6 the profile lists each strategy in full. Later it has only its settings, in the order of the rows."""
    named, index = _named_strategy(row, "Benchmark / Strategy"), row.count("Run Info / Run Index")
    profile = _object(row, "Run Info / Profile")
    listed = profile.sections("completed_strategies")[index : index + 1]
    if listed and listed[0].optional_text("type_") == named.text("type_"):
        return listed[0]
    stated = profile.values.get("streams") or profile.values.get("rate")
    levels = stated if isinstance(stated, list) else [stated]
    level = levels[index] if index < len(levels) else None
    if profile.has("sweep_size") and sweep_ends and index > 1:
        slowest, fastest = (end.number(_ACHIEVED) for end in sweep_ends)
        level = slowest + (fastest - slowest) * (index - 1) / max(profile.count("sweep_size") - 2, 1)
    rounded = named.values["rate"]
    if rounded and not (isinstance(level, float) and f"{level:.2f}" == rounded):
        level = rounded
    return Fields({**profile.values, **named.values, "streams": level, "rate": level}, row.where, named.prefix)


def _named_strategy(row: Fields, key: str) -> Fields:
    """As in `concurrent@8`, `throughput@512` or `constant@2.50`."""
    kind, _, amount = row.text(key).partition("@")
    cap = {"max_concurrency": amount} if kind == "throughput" and amount.isdigit() else {}
    return Fields({"type_": kind, "streams": amount, "rate": amount, **cap}, row.where, "the strategy's ")


def _object(row: Fields, key: str) -> Fields:
    value = embedded_json(row.text(key), row.where) if row.has(key) else None
    return Fields({key: value}, row.where).optional_section(key)
