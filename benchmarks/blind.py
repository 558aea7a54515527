"""The corpus tables of docs/accuracy.md: each source is predicted with priors that were learned without it.

python -m benchmarks.blind    It takes about eight CPU-minutes, and exits with 1 if a target is missed.
"""

import sys
from collections.abc import Mapping, Sequence

from benchmarks.corpus import TRIALS, Hidden, corpus, score, trial
from benchmarks.priors import Linearised, learn, linearised_corpus

TARGETS = dict(zip(TRIALS, [(0.04, 0.09, 1.3), (0.07, 0.25, 1.8), (0.08, 0.20, 1.8)], strict=True))
"""For throughput: the median and the 90th percentile of the error, and the width of the interval."""
LEAST_IN_RANGE = 0.85
MOST_FALSE_OVERLOADS = 0.08

Results = Mapping[tuple[str, str], Sequence[Hidden]]
"""By trial and source."""


def blind_results(linearised: Mapping[str, Sequence[Linearised]]) -> Results:
    results = {}
    for source, curves in corpus().items():
        priors = learn({name: each for name, each in linearised.items() if name != source})
        results |= {
            (name, source): [each for curve in curves for each in trial(name, curve, priors)] for name in TRIALS
        }
    return results


def report(results: Results) -> bool:
    """Prints the tables, and tells whether every target was met."""
    met = True
    print("| Hidden from the fit | Figure | Curves | Median | 90th percentile | Over 5 times | In interval | Width |")
    print("|---" * 8 + "|")
    for name, (most_median, most_p90, most_width) in TARGETS.items():
        hidden = [each for (its_trial, _), figures in results.items() if its_trial == name for each in figures]
        for figure in ("throughput", "TPOT", "TTFT"):
            if not (figures := [each for each in hidden if each.figure == figure]):
                continue
            at = score(figures)
            errors = f"{at.median:.1%} | {at.p90:.1%} | {at.far_over:.0%}"
            print(f"| {name} | {figure} | {at.curves} | {errors} | {at.in_range:.0%} | {at.width:.2f} |")
            met &= at.far_over <= MOST_FALSE_OVERLOADS
            if figure == "throughput":
                met &= at.median <= most_median and at.p90 <= most_p90
                met &= at.in_range >= LEAST_IN_RANGE and at.width <= most_width
    print(f"\n| Source left out | {' | '.join(TRIALS)} |\n" + "|---" * 4 + "|")
    for source in dict.fromkeys(source for _, source in results):
        by_trial = ([each for each in results[name, source] if each.figure == "throughput"] for name in TRIALS)
        scores = [score(figures) if figures else None for figures in by_trial]
        if any(scores):
            cells = (f"{at.median:.1%}; {at.p90:.1%}; {at.in_range:.0%}" if at else "" for at in scores)
            print(f"| {source} | {' | '.join(cells)} |")
    return met


if __name__ == "__main__":
    sys.exit(not report(blind_results(linearised_corpus())))
