"""The CSV and the Markdown, read back by parsers that know nothing of tco."""

import io

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from pytest import approx

from tco.report.csv_table import csv_report
from tco.report.document import comparison_document
from tco.report.markdown import markdown_report
from tco.report.verdict import qualifier_texts, verdict_text
from tests.comparison.made_up import candidate
from tests.report import awkward
from tests.report.awkward import FORMULA, MARKUP, MENTION, SCRIPT


@pytest.fixture(scope="module")
def table():
    return pd.read_csv(io.BytesIO(csv_report(awkward.comparison())))


def parsed(markdown):
    """The tokens of each run of text."""
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    assert not [token for token in tokens if token.type in ("html_block", "fence", "code_block", "ordered_list_open")]
    return [token.children for token in tokens if token.type == "inline"]


def words(run):
    return "".join(token.content for token in run)


def test_the_csv_holds_the_figures_of_the_json(table):
    rows = table.set_index(table["name"].str.removeprefix("'")).astype(object)
    for each in comparison_document(awkward.comparison())["candidates"]:
        row = rows.loc[each["name"]].where(pd.notna, None)
        expected = {key: each[key] for key in ("replicas", "utilisation", "attainment", "energy_kwh")}
        expected |= {f"monthly_cost_{line}": amount for line, amount in each["monthly_cost"].items()}
        expected |= {f"requests_{outcome}": count for outcome, count in each["requests"].items()}
        expected |= {f"ttft_{statistic}_ms": value for statistic, value in each["ttft_ms"].items()}
        cost = each["cost_per_m_useful_tokens"] or {}
        expected |= {"cost_per_m_useful_tokens": cost.get("value"), "cost_per_m_useful_tokens_high": cost.get("high")}
        assert row["status"] == each["status"]
        assert row[list(expected)].to_dict() == approx(expected)


def test_only_candidates_that_pass_have_a_rank_and_no_price_is_a_blank(table):
    assert table.loc[table["recommended"], ["name", "rank", "monthly_cost_total"]].values.tolist() == [
        [f"'{FORMULA}", 1, approx(2 * 2 * 730)]
    ]
    assert (table["rank"].notna() == (table["status"] == "ok")).all()
    assert table.loc[table["status"] == "unpriced", "monthly_cost_total"].isna().tolist() == [True]


def test_no_cell_of_the_csv_starts_a_formula(table):
    texts = [cell for cell in table.to_numpy().ravel() if isinstance(cell, str)]
    assert {f"'{FORMULA}", f"'{MENTION}", SCRIPT, MARKUP} <= set(texts)
    assert not [text for text in texts if text.lstrip().startswith(("=", "+", "-", "@"))]


def test_markdown_renders_every_name_as_it_was_typed():
    comparison = awkward.comparison()
    runs = parsed(markdown_report(comparison))
    texts = list(map(words, runs))
    assert texts[:2] == [awkward.TITLE.replace("\n", " ").replace("\x1b", "\\x1b"), verdict_text(comparison)]
    assert {FORMULA, f"{MENTION} (no price)", f"{SCRIPT} (fails the SLO)", f"{MARKUP} (fails quality)"} <= set(texts)
    assert {token.type for run in runs for token in run} <= {"text", "strong_open", "strong_close", "code_inline"}


def test_markdown_mentions_nobody_and_links_nowhere():
    outside_code = [
        token.content for run in parsed(markdown_report(awkward.comparison())) for token in run if token.type == "text"
    ]
    assert not [text for text in outside_code if MENTION in text or "://" in text]


@pytest.mark.parametrize("name", ["1. first", "- dash", "> quote", "# big", "a~~b~~", "<b>", "`@x`", "x\\", "@a@b#1"])
def test_a_name_that_opens_a_markdown_sentence_stays_text(name):
    comparison = awkward.compared(candidate("gpu", rent={"hourly": 1}), candidate(name, rent={"hourly": 2}))
    texts = list(map(words, parsed(markdown_report(comparison))))
    assert qualifier_texts(comparison)[0].startswith(name)
    assert {name, *qualifier_texts(comparison)} <= set(texts)
