"""Rows of cells as a table."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tco.files.headers import Header
from tco.files.table import Table


def table_of_rows(origin: str, header: list[str], rows: Mapping[int, list[str]]) -> Table:
    """`rows` are by their numbers, and as wide as the header."""
    headers = tuple(Header(text.strip() or f"column {index + 1}", index) for index, text in enumerate(header))
    columns = {
        each.index: pd.Series([cells[each.index].strip() for cells in rows.values()], dtype="string")
        for each in headers
    }
    return Table(origin, None, headers, columns, np.fromiter(rows, np.int64))
