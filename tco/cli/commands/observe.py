"""`tco observe`: what a fleet served, from Prometheus or saved /metrics pages, as an observation table."""

import math
import re
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from tco.cli.console import JsonFlag, print_json, warn
from tco.errors import InputError
from tco.text import printable

if TYPE_CHECKING:
    from tco.curves.observations import Observations
    from tco.measure.observe.metric_sets import Choice

DEFAULT_PERIOD = "7d"
DEFAULT_STEP = "5m"
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def command(
    sources: Annotated[
        list[str],
        typer.Argument(metavar="URL | BEFORE AFTER...", help="A Prometheus server, or pairs of saved /metrics pages."),
    ],
    out: Annotated[Path, Option("--out", "-o", help="The observation table to write.")] = Path("actual.csv"),
    period: Annotated[str | None, Option(help=f"How long, such as 90m or 30d ({DEFAULT_PERIOD}).")] = None,
    start: Annotated[str | None, Option(help="When it begins, such as 2026-03-01. UTC unless it has a zone.")] = None,
    end: Annotated[str | None, Option(help="When it ends (now).")] = None,
    step: Annotated[str | None, Option(help=f"The length of a window ({DEFAULT_STEP}).")] = None,
    match: Annotated[
        list[str] | None, Option(metavar="LABEL=VALUE", help="Only these series. Also !=, =~ and !~. Repeat it.")
    ] = None,
    model: Annotated[str | None, Option(help="The model, when there are several.")] = None,
    server: Annotated[str | None, Option(help="vLLM, SGLang or llama.cpp, when there are several.")] = None,
    output_tokens: Annotated[
        float | None, Option(min=1, max=1e6, help="The mean reply, for llama.cpp, which counts no requests.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write what a fleet served as an observation table. A bearer token is read from TCO_PROMETHEUS_TOKEN."""
    from tco.curves.observations import observations_csv
    from tco.files.output import check_writable, write_atomically
    from tco.measure.observe.metric_sets import Choice
    from tco.report.observed import observed_document, observed_text

    if out.suffix.lower() != ".csv":
        raise InputError(f"--out {out}: the table is written as CSV. Give a name that ends in .csv.")
    if output_tokens is not None and math.isnan(output_tokens):
        raise InputError("--output-tokens nan: give the mean length of a reply, such as 200.")
    if period and start and end:
        raise InputError("--period, --start and --end are all given. Two settle the third: leave one out.")
    choice = Choice(model=model, server=server, output_tokens=output_tokens)
    if len(sources) == 1 and not Path(sources[0][:200]).exists():
        check_writable(out)
        observed = _from_prometheus(sources[0], period, start, end, step or DEFAULT_STEP, match or [], choice)
    else:
        if any("://" in source for source in sources):
            raise InputError("Give one address, or only saved /metrics pages.")
        if step or match:
            raise InputError(f"--{'step' if step else 'match'} has no use with saved pages. Leave it out.")
        check_writable(out, map(Path, sources))
        observed = _from_pages(list(map(Path, sources)), period, start, end, choice)
    write_atomically(out, observations_csv(observed).encode())
    warn(observed.findings)
    if as_json:
        print_json({"schema": 1, "file": str(out), **observed_document(observed)})
    else:
        typer.echo(printable(observed_text(observed, out)))


def _from_prometheus(
    url: str, period: str | None, start: str | None, end: str | None, step: str, match: list[str], choice: "Choice"
) -> "Observations":
    from tco.curves.observations import MAX_WINDOWS
    from tco.measure.observe.history import observe_history
    from tco.measure.observe.prometheus import connect, parse_matchers

    step_s = _length_s("--step", step)
    now_s = time.time() // 1
    start_s, end_s = _span_s(period or DEFAULT_PERIOD, start, end, now_s)
    if start and not (period or end):
        end_s = now_s
    windows = math.ceil((end_s - start_s) / step_s)
    if not 1 <= windows <= MAX_WINDOWS:
        mend = "Give a longer --step." if windows > 0 else "Give a --start that is before the end."
        raise InputError(f"The period has {max(windows, 0):,} windows, and a table takes 1 to {MAX_WINDOWS:,}. {mend}")
    matchers = [matcher for text in match for matcher in parse_matchers(text)]
    with connect(url) as prometheus:
        return observe_history(prometheus, start_s, end_s, step_s, matchers, choice)


def _from_pages(
    paths: list[Path], period: str | None, start: str | None, end: str | None, choice: "Choice"
) -> "Observations":
    from tco.files.limits import check_file
    from tco.measure.observe.pages import observe_pages

    for path in paths:
        check_file(path)
    if not (period or (start and end) or len(paths) % 2):
        raise InputError("Saved pages do not say when they were saved. Give the time between them: --period 10m.")
    start_s, end_s = _span_s(period or "1s", start, end, paths[-1].stat().st_mtime // 1)
    if end_s <= start_s:
        raise InputError("--start is not before --end. Are they swapped?")
    return observe_pages(paths, start_s, end_s, choice)


def _span_s(period: str, start: str | None, end: str | None, default_end_s: float) -> tuple[float, float]:
    period_s = _length_s("--period", period)
    end_s = _moment_s("--end", end) if end else _moment_s("--start", start) + period_s if start else default_end_s
    return _moment_s("--start", start) if start else end_s - period_s, end_s


def _length_s(flag: str, text: str) -> int:
    """As Prometheus writes one, such as 1h30m. A bare number is seconds."""
    spelt = text.strip().lower() + "s" * text.strip().isdecimal()
    parts = re.findall(r"(\d+)([smhdw])", spelt) if re.fullmatch(r"(\d{1,9}[smhdw])+", spelt) else []
    if not 0 < (seconds := sum(int(count) * _SECONDS[unit] for count, unit in parts)) <= 53 * _SECONDS["w"]:
        raise InputError(f"{flag} {text}: give a length of time up to 53 weeks, such as 30s, 5m, 12h or 30d.")
    return seconds


def _moment_s(flag: str, text: str) -> float:
    try:
        moment = (
            datetime.fromtimestamp(float(text), UTC)
            if re.fullmatch(r"\d{9,10}(\.\d+)?", text)
            else datetime.fromisoformat(text)
        )
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() // 1
    except (ValueError, OverflowError):
        raise InputError(f"{flag} {text}: give a time such as 2026-03-01 or 2026-03-01T09:00+01:00.") from None
