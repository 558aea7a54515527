"""What the catalog has to say of its curves and prices."""

from datetime import date

from tco.report.sentences import warning, words
from tco.report.wording import counted, listed


@warning
def stale_price(priced_on: date, place: str = "terminal") -> str:
    mend = "--price NAME=HOURLY, or in the scenario" if place == "terminal" else "the candidate's prices"
    return f"The price dates from {priced_on}, over six months ago. Check it, and give today's with {mend}."


@warning
def stale_catalog_prices(curves: int, oldest: date) -> str:
    return f"The price is over six months old for {counted(curves, 'curve')}. The oldest dates from {oldest}."


@warning
def nothing_in_catalog(wanted: str, nearest: str) -> str:
    return (
        f"The catalog has no measured curve for {wanted!r}. The nearest are {nearest}. To measure your own, run "
        "`tco measure URL --out curve.csv`."
    )


@words
def measured_by_others(curves: int, worth_measuring: tuple[str, ...]) -> str:
    whose = "curves are other people's measurements" if curves > 1 else "curve is someone else's measurement"
    advice = f" Before buying, run `tco measure` yourself on {listed(worth_measuring)}." if worth_measuring else ""
    return f"The catalog's {whose}{', on different servers and precisions' * (curves > 1)}.{advice}"


@warning
def not_sized_in_full() -> str:
    return (
        "Its best estimate costs over twice the winner's, or fails, so it has no range. Compare it among three "
        "catalog curves or fewer to get one."
    )
