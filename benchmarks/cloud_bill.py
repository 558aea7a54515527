"""A FOCUS bill of a million rows is streamed in under 600 MB, in time that grows with its rows.

Run: python benchmarks/cloud_bill.py [--rows 1000000]. Exits 1 if the memory or the total is missed.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

MOST_MEGABYTES = 600
OTHER_COLUMNS = 35
"""FOCUS 1.0 has 43."""
READ = """
import sys
from pathlib import Path
from tco.analyses.reconcile.cloud_bill import read_bill
print(read_bill(Path(sys.argv[1]), sys.argv[2:]).charges.effective_cost.sum())
"""


def write_bill(path: Path, rows: int) -> None:
    """Hourly charges of a quarter of a dollar, for a month. Every fourth resource is tagged app=chat."""
    hours = [f"{datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=hour):%Y-%m-%dT%H:%M:%SZ}" for hour in range(745)]
    names = ["EffectiveCost", "BilledCost", "BillingCurrency", "ChargePeriodStart", "ChargePeriodEnd", "ServiceName"]
    others = ["some other value"] * OTHER_COLUMNS
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow([*names, "ChargeDescription", "Tags", *(f"x_Column{at}" for at in range(OTHER_COLUMNS))])
        for row in range(rows):
            resource, hour = divmod(row, 744)
            tags = json.dumps({"app": "mail" if row % 4 else "chat", "name": f"node-{resource}"})
            about = [f"Service {resource % 30}", f"$0.25 per hour of instance type {resource}", tags]
            writer.writerow([0.25, 0.3, "USD", hours[hour], hours[hour + 1], *about, *others])


def read(path: Path, *filters: str) -> tuple[float, float, float]:
    """In a process of its own: the total, the CPU seconds and the peak megabytes."""
    with subprocess.Popen([sys.executable, "-c", READ, path, *filters], stdout=subprocess.PIPE) as process:
        assert process.stdout
        total = float(process.stdout.read())
        usage = os.wait4(process.pid, 0)[2]
    return total, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    most_rows, is_met = parser.parse_args().rows, True
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "bill.csv"
        for rows, filters, share in ((most_rows // 4, "tag:app=chat", 0.25), (most_rows, "all", 1.0)):
            write_bill(path, rows)
            total, cpu_s, megabytes = read(path, filters)
            is_met &= megabytes < MOST_MEGABYTES and abs(total - 0.25 * rows * share) <= 0.25
            size = f"{rows:>9,} rows, {path.stat().st_size / 1e6:4.0f} MB, {filters}"
            print(f"{size}: total {total:,.2f} in {cpu_s:.1f} CPU-seconds and {megabytes:.0f} MB")
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
