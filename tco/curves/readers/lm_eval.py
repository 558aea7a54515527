"""lm-evaluation-harness results: a score for each task, metric and filter.

Up to 0.3 a key is `acc` or `acc_stderr`. From 0.4 it also names the answer filter: `exact_match,strict-match`.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass

from tco.curves.model import Score
from tco.curves.readers.fields import Fields
from tco.curves.set_ups import digest

_NOT_SCORES = {"samples", "sample_len", "sample_count"}
_LOWER_IS_BETTER = {"ppl", "perplexity", "word_perplexity", "byte_perplexity", "bits_per_byte", "ter", "brier_score"}
_HIGHER_IS_BETTER = {"acc", "acc_norm", "exact_match", "em", "f1", "mc1", "mc2", "mcc", "bleu", "chrf"}


@dataclass(frozen=True)
class TaskScore:
    task: str | None
    filter: str | None
    score: Score


def task_scores(report: Fields) -> list[TaskScore]:
    results = report.section("results")
    return [found for task in results.values for found in _scores_of(report, task, results.optional_section(task))]


def _scores_of(report: Fields, task: str, entry: Fields) -> Iterator[TaskScore]:
    for key, value in entry.values.items():
        metric, comma, filter_name = key.partition(",")
        if metric in _NOT_SCORES or metric.endswith("_stderr") or (number := _finite(value)) is None:
            continue
        answer_filter = filter_name if filter_name not in ("", "none") else None
        score = Score(
            value=number,
            standard_error=_finite(entry.values.get(f"{metric}_stderr{comma}{filter_name}")),
            metric=metric,
            higher_is_better=_higher_is_better(report, task, metric),
            setup=", ".join(filter(None, [task, metric, answer_filter, *_conditions(report, task)])),
        )
        yield TaskScore(task, answer_filter, score)


def _finite(value: object) -> float | None:
    """None for a label, for NaN and for the "N/A" that stands for a standard error."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value) if abs(value) <= sys.float_info.max else None


def _higher_is_better(report: Fields, task: str, metric: str) -> bool | None:
    stated = report.optional_section("higher_is_better").optional_section(task).values.get(metric)
    if isinstance(stated, bool):
        return stated
    return False if metric in _LOWER_IS_BETTER else True if metric in _HIGHER_IS_BETTER else None


def _conditions(report: Fields, task: str) -> Iterator[str]:
    """What must be equal for two scores to compare. A group, such as MMLU, takes these from its tasks."""
    config, members = report.optional_section("config"), _members(report, task)
    if version := report.optional_section("versions").optional_text(task):
        yield f"version {version.removesuffix('.0')}"
    shots = {report.optional_section("n-shot").optional_text(member) for member in members}
    if stated := sorted(filter(None, shots)) or list(filter(None, [config.optional_text("num_fewshot")])):
        yield f"{'/'.join(stated)}-shot"
    counts = report.optional_section("n-samples")
    if samples := sum(counts.optional_section(member).optional_count("effective") or 0 for member in members):
        yield f"{samples} samples"
    elif limit := config.optional_number("limit"):
        yield f"limit {limit:g}"
    if report.has("chat_template", "chat_template_sha"):  # Each model has its own, so only its use must be equal.
        is_in_turns = report.values.get("fewshot_as_multiturn") is True and any(each != "0" for each in stated)
        yield "chat template with the examples as turns" if is_in_turns else "chat template"
    if instruction := report.optional_text("system_instruction_sha", "system_instruction"):
        yield f"system instruction {digest(instruction)}"


def _members(report: Fields, task: str) -> set[str]:
    """The tasks at the leaves of a group, or the task itself."""
    groups = report.optional_section("group_subtasks")
    seen, waiting = {task}, [task]
    while waiting:
        children = {str(child) for child in groups.optional_list(waiting.pop())} - seen
        seen |= children
        waiting += children
    return {name for name in seen if not groups.optional_list(name)}
