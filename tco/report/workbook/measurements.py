"""The Measurements sheet: the benchmark points that every figure rests on, and where they came from."""

from dataclasses import dataclass

from tco.comparison.results import Comparison, PoolResult
from tco.curves.columns import COLUMNS
from tco.curves.model import Point
from tco.curves.table_writing import point_columns
from tco.report.wording import listed, percent
from tco.report.workbook import styles
from tco.report.workbook.book import Book, Cell, Column, Sheet

_NOTE = "Measured values, for one replica, as they were read. Changing them needs a rerun."
_ABOUT = ("model", "hardware", "precision", "server", "measured_on", "source", "caveats")


@dataclass(frozen=True)
class Peak:
    """One replica flat out."""

    per_s: Cell
    watts: Cell
    """On a server already owned, those above idle."""
    replicas_per_server: Cell


def write_measurements(book: Book, comparison: Comparison) -> dict[str, Peak]:
    """By the name of a pool."""
    pools = {pool.name: pool for result in comparison.candidates for pool in result.pools if pool.curve}
    sharing: dict[tuple[Point, ...], list[str]] = {}
    for name, pool in pools.items():
        sharing.setdefault(pool.curve.points if pool.curve else (), []).append(name)
    points = [(names[0], point_columns(point)) for shared, names in sharing.items() for point in shared]
    keys = [key for key in COLUMNS if any(key in point for _, point in points)]
    sheet = book.sheet("Measurements", _NOTE, [24, *[14] * max(len(keys), 8)])
    if not pools:
        sheet.paragraph("Every candidate is a hosted API, so nothing was measured.")
        return {}
    labels = [key.replace("_", " ").replace("ttft", "TTFT").replace("tpot", "TPOT") for key in keys]
    header = sheet.header([Column("Candidate", styles.TEXT), *(Column(label, styles.RIGHT) for label in labels)])
    sheet.worksheet.freeze_panes(header[0].row + 1, 1)
    for name, point in points:
        row = sheet.add([name])[0].row
        for place, value in enumerate(map(point.get, keys), start=1):
            sheet.cell(row, place, value, styles.figure(value) if isinstance(value, int | float) else styles.WRAP)
    for first, *others in sharing.values():
        if others:
            sheet.paragraph(f"The points of {first} are also those of {listed(others)}.")
    sheet.heading("One replica flat out, for the cost at peak")
    work = "Output tokens a second" if comparison.has_tokens else "Requests a second"
    figures = (work, "Watts charged", "Replicas a server", "At input tokens", "At output tokens")
    sheet.header(
        [
            Column("Candidate", styles.TEXT),
            *(Column(label, styles.DECIMAL) for label in figures[:2]),
            *(Column(label, styles.COUNT) for label in figures[2:]),
        ]
    )
    peaks = {name: _peak(sheet, pool, comparison.has_tokens) for name, pool in pools.items()}
    sheet.heading("Sources")
    for name, pool in pools.items():
        about = [
            f"{key.replace('_', ' ').capitalize()}: {value}" for key in _ABOUT if (value := getattr(pool.curve, key))
        ]
        about += [f"The fit replays these points to within about {percent(pool.fit.error)}"] if pool.fit else []
        row = sheet.skip()
        sheet.put(row, 0, name, styles.TEXT | {"top": 1, "top_color": styles.RULE})
        sheet.across(row, "\n".join(about), {"top": 1, "top_color": styles.RULE}, first=1)
    return peaks


def _peak(sheet: Sheet, pool: PoolResult, has_tokens: bool) -> Peak:
    assert pool.curve, "only a measured pool has a peak"
    point, own, power = pool.curve.peak, pool.candidate.own, pool.power
    per_s = point.achieved_tokens_per_s if has_tokens else point.achieved_rps
    watts = power.loaded_w - power.idle_w * own.sunk if own and power else 0.0
    slots = own.replicas_per_server if own else 1
    return Peak(*sheet.add([pool.name, per_s or 0.0, watts, slots, point.input_tokens, point.output_tokens])[1:4])
