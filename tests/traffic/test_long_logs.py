"""A log that is read in parts gives what it would give whole."""

import pytest

from tco.errors import InputError
from tco.files import loading
from tco.traffic.readers.reading import read_traffic_log

ROWS = 300
SPELLINGS = {
    "iso": lambda row: f"2026-03-{1 + row // 100:02} 12:{row % 100 // 2:02}:{row % 2 * 30:02}",
    "day first": lambda row: f"{11 + row // 100}/03/2026 12:{row % 100 // 2:02}:{row % 2 * 30:02}",
    "seconds that look like serial days": lambda row: str(row * 150 if row < 200 else 44_000 + row / 100),
}


def log(path, spelling="iso", **changed_rows):
    rows = [changed_rows.get(f"row{row}", f"{SPELLINGS[spelling](row)},{row + 1},{row % 7},m") for row in range(ROWS)]
    path.write_text("\n".join(["Requests", "timestamp,input_tokens,output_tokens,model", *rows, "Total,1,1,", ""]))
    return path


@pytest.fixture
def in_parts(monkeypatch):
    def read(path):
        monkeypatch.setattr(loading, "CELLS_PER_PART", 100)
        return read_traffic_log(path)

    return read


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_parts_give_the_same_trace_and_warnings(tmp_path, in_parts, spelling):
    quoted = f'{SPELLINGS[spelling](150)},"1,500",3,"' + "a\n" * 400 + '"'
    path = log(tmp_path / "log.csv", spelling, row40="", row150=quoted)
    whole, parted = read_traffic_log(path), in_parts(path)
    assert (parted.digest, parted.notices) == (whole.digest, whole.notices)
    assert len(parted.arrival_s) == sum(row % 7 > 0 for row in range(ROWS)) - 1
    assert parted.input_tokens.max() == 1500


def test_an_error_in_a_late_part_names_its_row(tmp_path, in_parts):
    with pytest.raises(InputError, match=r"row 253: input_tokens .*negative"):
        in_parts(log(tmp_path / "log.csv", row250="2026-03-03 12:25:00,-1,5,m"))


def test_a_short_row_beside_a_long_one_is_refused(tmp_path):
    path = log(tmp_path / "log.csv", row10="2026-03-01 12:05:00,5,5", row11="m,2026-03-01 12:05:30,5,5,m")
    with pytest.raises(InputError, match="row 13: has 3 cells"):
        read_traffic_log(path)
