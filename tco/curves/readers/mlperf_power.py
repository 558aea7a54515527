"""MLPerf's wall power: the analyser's spl.txt, and the measured window that the detail log gives in the same clock."""

import re
from dataclasses import dataclass
from datetime import date, datetime
from statistics import fmean, quantiles

import pandas as pd

from tco.curves.readers.fields import Fields
from tco.curves.readers.moments import day_of
from tco.curves.readers.records import CUT_SHORT
from tco.curves.readers.source import Source
from tco.errors import InputError

DETAIL_LOG = "mlperf_log_detail.txt"
POWER_LOG = "spl.txt"

_SAMPLE = re.compile(r"Time,([^,]{1,40}),Watts,([^,]{1,40}),")
_UNLOGGED_SHARE = 0.1
_LEAST_IDLE_SAMPLES = 5


@dataclass(frozen=True)
class Window:
    begin: datetime
    end: datetime


def is_power_log(source: Source) -> bool:
    return _SAMPLE.match(source.text.lstrip()) is not None


def samples(source: Source) -> list[tuple[datetime, float]]:
    """Whole-system watts. Later `Watts` fields are the channels that make it up, and a fault is logged as negative."""
    texts, places, readings = [], [], []
    for number, line in enumerate(source.lines, 1):
        if (sample := _SAMPLE.match(line)) and not sample[2].startswith("-"):
            where = source.at_line(number)
            if watts := Fields({"Watts": sample[2]}, where).number("Watts"):
                texts.append(sample[1])
                places.append(where)
                readings.append(watts)
    return list(zip(_times(texts, places), readings, strict=True))


def logged_value(detail: Source, key: str) -> str | None:
    found = re.search(rf'"key": "{key}", "value": "?([^",]{{1,40}})[",]', detail.text)
    return found[1] if found else None


def measured_window(detail: Source) -> Window | None:
    begin, end = logged_value(detail, "power_begin"), logged_value(detail, "power_end")
    return Window(*_times([begin, end], [str(detail.path)] * 2)) if begin and end else None


def loaded_and_idle_watts(source: Source, window: Window) -> tuple[float, float | None]:
    """Loaded is the mean of the samples strictly inside the window, as MLPerf's own checker takes it."""
    logged = samples(source)
    inside = [(time, watts) for time, watts in logged if window.begin < time < window.end]
    longest_gap = (window.end - window.begin) * _UNLOGGED_SHARE
    if not inside or max(inside[0][0] - window.begin, window.end - inside[-1][0]) > longest_gap:
        raise source.error(
            f"does not cover the run, which {DETAIL_LOG} puts from {window.begin:%Y-%m-%d %H:%M:%S} "
            f"to {window.end:%Y-%m-%d %H:%M:%S}. Use the whole power log of that run"
        )
    loaded_w = fmean(watts for _, watts in inside)
    return loaded_w, _idle_watts([watts for time, watts in logged if not window.begin < time < window.end], loaded_w)


def _idle_watts(outside: list[float], loaded_w: float) -> float | None:
    """The lowest tenth of the samples outside the window, when the model is loaded and waits, if clearly lower."""
    idle_w = quantiles(outside, n=10, method="inclusive")[0] if len(outside) >= _LEAST_IDLE_SAMPLES else loaded_w
    return idle_w if idle_w < 0.9 * loaded_w else None


def run_date(detail: Source) -> date | None:
    return day_of(logged_value(detail, "test_datetime"))


def _times(texts: list[str], places: list[str]) -> list[datetime]:
    moments = pd.to_datetime(texts, format="%m-%d-%Y %H:%M:%S.%f", errors="coerce")
    if moments.hasnans:
        where = places[int(moments.isna().argmax())]
        raise InputError(f"{where}: a time should look like 07-17-2024 08:06:12.146. {CUT_SHORT}")
    return list(moments.to_pydatetime())
