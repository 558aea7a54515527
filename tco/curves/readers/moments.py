"""When a run took place. Its figures stand without that, so a time that cannot be read is None."""

from datetime import date, datetime, timedelta

import pandas as pd

_LAST_EPOCH_S = 2**32


def from_epoch(epoch_s: float | None) -> datetime | None:
    if not (epoch_s and 0 < epoch_s < _LAST_EPOCH_S):
        return None
    return pd.to_datetime(round(epoch_s * 1e6), unit="us", utc=True).to_pydatetime()


def local_time(text: str | None, layout: str = "ISO8601") -> datetime | None:
    moment = pd.to_datetime(text if text and text[0].isdigit() else "", format=layout, errors="coerce")
    return moment.to_pydatetime(warn=False) if isinstance(moment, pd.Timestamp) else None


def day_of(iso_time: str | None) -> date | None:
    midnight = local_time((iso_time or "")[:10])
    return midnight.date() if midnight else None


def earlier(moment: datetime | None, seconds: float) -> datetime | None:
    try:
        return moment - timedelta(seconds=seconds) if moment else None
    except OverflowError:
        return None
