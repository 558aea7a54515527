"""The decision, as every output words it."""

import re

from tco.analyses.answers import YearsPlan
from tco.comparison.results import Comparison, StepKey
from tco.finding import Finding
from tco.report.sentences import Place, sentence

_IN_THE_VERDICT = ("per_user", "sharing_saves", "extrapolated", "kv_size_unknown")
"""Qualifiers that are part of the answer, so that they go wherever it is quoted."""
_STEP_LABELS: dict[StepKey, str] = {
    "peak": "Cost at peak",
    "lengths": "Your lengths",
    "slo": "The SLO",
    "bursts": "Bursts",
    "quiet_hours": "Quiet hours",
    "whole_replicas": "Whole replicas and spares",
    "missed": "Missed requests",
    "overheads": "Overheads, less savings",
}


def verdict_text(comparison: Comparison, years: YearsPlan | None = None, place: Place = "terminal") -> str:
    """Who is cheapest now and, with a plan over years, who is cheapest over that."""
    within = (qualifier for qualifier in comparison.qualifiers if qualifier.code in _IN_THE_VERDICT)
    findings = (comparison.verdict, *within, *(years.verdict if years else ()))
    return " ".join(sentence(finding, place) for finding in findings)


def qualifiers_beside(comparison: Comparison) -> list[Finding]:
    """Those that `verdict_text` does not hold."""
    return [qualifier for qualifier in comparison.qualifiers if qualifier.code not in _IN_THE_VERDICT]


def qualifier_texts(comparison: Comparison, place: Place = "terminal") -> list[str]:
    return [sentence(finding, place) for finding in qualifiers_beside(comparison)]


def why_lost_texts(comparison: Comparison, place: Place = "terminal") -> dict[str, str]:
    """In the ranking's order, each a clause that follows the candidate's name."""
    lost = comparison.why_lost
    return {each.name: sentence(lost[each.name], place).rstrip(".") for each in comparison.ranked if each.name in lost}


def caveat_texts(comparison: Comparison) -> list[str]:
    """What the measurements' authors warn of, sentence by sentence, so that what several share is said once."""
    concerned: dict[str, list[str]] = {}
    for result in comparison.ranked:
        for caveat in filter(None, dict.fromkeys(re.split(r"(?<=[.!?])\s+(?=[A-Z])", " ".join(result.caveats)))):
            concerned.setdefault(caveat, []).append(result.name)
    shared: dict[str, list[str]] = {}
    for caveat, names in concerned.items():
        shared.setdefault("All" if len(names) == len(comparison.ranked) > 1 else ", ".join(names), []).append(caveat)
    return [f"{names}: {' '.join(caveats)}" for names, caveats in shared.items()]


def step_label(key: StepKey, comparison: Comparison) -> str:
    return "Flat out, as fitted" if key == "lengths" and not comparison.has_prompts else _STEP_LABELS[key]
