"""How old a price may be."""

from datetime import date

from dateutil.relativedelta import relativedelta

STALE_MONTHS = 6


def is_stale(priced_on: date) -> bool:
    return priced_on + relativedelta(months=STALE_MONTHS) < date.today()
