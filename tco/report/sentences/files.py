"""What was noticed while a table was read."""

from tco.report.sentences import warning
from tco.text import first_few


@warning
def rows_left_out(origin: str, rows: tuple[int, ...]) -> str:
    return f"{origin}: left out notes or totals (row {first_few(rows, 5)}). Check that none is data."
