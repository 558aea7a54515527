"""What the app's server does for each action, against `tco compare` on the same scenario in the same run.

Usage: python benchmarks/app.py [SCENARIO]

Figures are CPU-seconds under Streamlit's AppTest, with the kernel compiled and the fits cached. The browser's drawing
is left out. Exits 1 if a price simulates, if the first ranking after an edit takes over a third of the command's time,
or if the whole edit takes over a third longer than the command.
"""

import json
import logging
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from streamlit.testing.v1 import AppTest
from streamlit.util import calc_hash

ROOT = Path(__file__).parent.parent
FIRST_RANKING = "the ranking on the best fit"
FIRST_SCREEN = f"""
from streamlit.testing.v1 import AppTest
app = AppTest.from_file({str(ROOT / "app.py")!r}, default_timeout=600).run()
assert "is the cheapest" in app.markdown[0].value
"""


def process_cpu_s(*arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


class Timed:
    def __init__(self):
        self.app = AppTest.from_file(ROOT / "app.py", default_timeout=600).run()
        self.planner, self.tasks = self.app.session_state["visit"].plan.planner, 0
        mapper, compare = self.planner.mapper, self.planner.compare

        def counting(function, items):
            self.tasks += len(items)
            return mapper(function, items)

        def noting(scenario, method="sampled"):
            self.comparison = compare(scenario, method)
            if method == "rough":
                self.first_ranking = time.process_time() - self.started, self.tasks
            return self.comparison

        self.planner.mapper, self.planner.compare = counting, noting

    def run(self):
        self.tasks, self.started = 0, time.process_time()
        self.app.run()
        cpu_s = time.process_time() - self.started
        if self.app.exception or any('role="alert"' in each.value for each in self.app.get("html")):
            sys.exit("The app showed an error.")
        return cpu_s, self.tasks

    def type(self, label, value):
        next(box for box in self.app.text_input if box.label.startswith(label)).set_value(f"{value:.6g}")
        return self.run()


def main():
    from tco.app.opening import VARIABLE
    from tco.app.shell import PAGES

    logging.getLogger("streamlit.runtime.scriptrunner_utils.script_run_context").disabled = True
    scenario = Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else ROOT / "scenarios" / "busy-chat.toml"
    process_cpu_s("-c", FIRST_SCREEN)
    rows = [("First screen, start-up included", process_cpu_s("-c", FIRST_SCREEN), None, None)]
    os.environ[VARIABLE] = json.dumps([str(scenario)])
    timed = Timed()

    def command_s(*flags):
        return process_cpu_s("-m", "tco", "compare", scenario, "--json", *flags)

    prices = [timed.type("Price of", 1 + step / 10) for step in range(9)]
    repriced = sum(tasks for _, tasks in prices)
    rows.append(("A price (median of 9)", statistics.median(cpu_s for cpu_s, _ in prices), repriced, command_s()))
    volume = 1.5 * timed.comparison.demand.mean_rps * 86_400
    flags = ["--requests-per-day", f"{volume:.6g}"]
    for name, label, value, more in (("volume", "Requests a day", volume, []), ("TPOT", "TPOT", 45, ["--tpot-ms", 45])):
        whole, whole_s = timed.type(label, value), command_s(*flags, *more)
        rows.append((f"The {name}: {FIRST_RANKING}", *timed.first_ranking, whole_s))
        rows.append((f"The {name}: with its ranges", *whole, whole_s))
    for name, page in list(PAGES.items())[2:]:
        timed.app._page_hash = calc_hash(name)
        rows.append((f"Opening {page.title}", *timed.run(), None))

    print("| Action | CPU-s | Fleets sized | Share of `tco compare` |\n|---|---|---|---|")
    for action, cpu_s, tasks, whole_s in rows:
        share = f"{cpu_s / whole_s:.0%}" if whole_s else ""
        print(f"| {action} | {cpu_s:.2f} | {'' if tasks is None else tasks} | {share} |")
    too_slow = [
        whole and cpu_s > whole * (1 / 3 if FIRST_RANKING in action else 4 / 3) for action, cpu_s, _, whole in rows
    ]
    sys.exit(bool(repriced) or any(too_slow))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["TCO_DATA_DIR"]:
        main()
