"""Scores from lm-evaluation-harness and from MLPerf's accuracy scripts."""

import json
import random

import pytest
from pytest import approx

from tco.comparison.gate import Bar, score_warnings
from tco.curves.quality import read_score
from tco.errors import InputError
from tco.report.sentences import sentence
from tco.scenario.candidate import ScoreFile

NEW = {
    "results": {
        "gsm8k": {
            "alias": "gsm8k",
            "exact_match,strict-match": 0.75,
            "exact_match_stderr,strict-match": 0.012,
            "exact_match,flexible-extract": 0.78,
            "exact_match_stderr,flexible-extract": 0.011,
        },
        "wikitext": {"word_perplexity,none": 9.5, "word_perplexity_stderr,none": "N/A"},
        "mmlu": {"acc,none": 0.66, "acc_stderr,none": 0.004},
        "mmlu_law": {"acc,none": 0.5, "acc_stderr,none": 0.02},
    },
    "group_subtasks": {"mmlu": ["mmlu_law"]},
    "versions": {"gsm8k": 3.0},
    "n-shot": {"gsm8k": 5, "mmlu_law": 0},
    "higher_is_better": {"wikitext": {"word_perplexity": False}},
    "n-samples": {"gsm8k": {"original": 1319, "effective": 200}},
}
OLD = {"results": {"piqa": {"acc": 0.74, "acc_stderr": 0.01, "acc_norm": 0.76}}, "versions": {"piqa": 0}}


def score(tmp_path, content, gate_metric=None, **keys):
    path = tmp_path / "results"
    path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return read_score(ScoreFile.model_construct(file=path, **keys), gate_metric)


@pytest.mark.parametrize(
    ("gate_metric", "keys"),
    [
        ("gsm8k strict-match", {}),
        ("gsm8k", {"filter": "strict-match"}),
        ("our maths score", {"task": "gsm8k", "metric": "exact_match,strict-match"}),
    ],
)
def test_a_score_is_picked_by_the_gate_or_by_its_own_keys(tmp_path, gate_metric, keys):
    found = score(tmp_path, NEW, gate_metric, **keys)
    assert (found.value, found.standard_error) == (0.75, 0.012)
    assert found.setup == "gsm8k, exact_match, strict-match, version 3, 5-shot, 200 samples"


def test_between_tasks_the_user_chooses(tmp_path):
    with pytest.raises(InputError, match=r'2 scores fit.*task = "mmlu".*task = "mmlu_law"'):
        score(tmp_path, NEW, "acc")


def test_the_first_of_a_tasks_variants_is_used_with_a_warning(tmp_path):
    bar = Bar(value=0.5, lower_is_better=False)
    found = score(tmp_path, NEW, "gsm8k")
    (notice,) = score_warnings(bar, "a", found)
    assert (found.value, notice.code) == (0.75, "quality_score_assumed")
    assert 'filter = "flexible-extract"' in sentence(notice)
    assert not list(score_warnings(bar, "a", score(tmp_path, NEW, "gsm8k strict-match")))


def test_a_gate_that_names_no_score_is_refused(tmp_path):
    with pytest.raises(InputError, match="no score is named 'arc'"):
        score(tmp_path, NEW, "arc")


def test_perplexity_is_better_when_lower_and_may_have_no_standard_error(tmp_path):
    found = score(tmp_path, NEW, "wikitext")
    assert (found.value, found.higher_is_better, found.standard_error) == (9.5, False, None)


def test_a_group_is_scored_as_a_whole(tmp_path):
    assert score(tmp_path, NEW, "mmlu").value == 0.66


def test_the_old_layout_has_no_filters(tmp_path):
    found = score(tmp_path, OLD, "piqa acc")
    assert (found.value, found.standard_error, found.higher_is_better) == (0.74, 0.01, True)


@pytest.mark.parametrize(
    ("text", "metric", "value"),
    [
        ("Loading...\n{'rouge1': 43.5, 'rouge2': 20.1, 'gen_len': 4000, 'gen_num': 100}\nhash=ab", "rouge1", 43.5),
        ("{'rouge1': np.float64(43.5), 'rougeL': '29.9', 'gen_num': 100}", "rougeL", 29.9),
        ('{"exact_match": 83.7, "f1": 90.5}\nReading examples...', "f1", 90.5),
        ("accuracy=76.000%, good=38000, total=50000", None, 76),
        ("mAP=37.5%", None, 37.5),
    ],
)
def test_mlperfs_scores_are_found_amid_its_log(tmp_path, text, metric, value):
    assert score(tmp_path, text, metric).value == value


def test_a_share_of_right_answers_has_a_binomial_standard_error(tmp_path):
    assert score(tmp_path, "accuracy=50.000%, good=5000, total=10000").standard_error == approx(0.5)


@pytest.mark.parametrize("text", [json.dumps(NEW), "{'rouge1': 43.5123, 'rouge2': 20.1}", "accuracy=76.125%, total=9"])
def test_a_file_that_is_cut_short_gives_the_right_score_or_none(tmp_path, text):
    metric = "mmlu" if "mmlu" in text else "rouge1" if "rouge" in text else None
    whole = score(tmp_path, text, metric).value
    for length in random.Random(0).sample(range(len(text)), 24):
        try:
            assert score(tmp_path, text[:length], metric).value == whole
        except InputError as error:
            assert "results" in str(error)
