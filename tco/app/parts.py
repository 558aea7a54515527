"""Words, tables and charts on a page. Words go as escaped HTML, never as Markdown, so a file's text stays text."""

import html
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from copy import deepcopy
from functools import lru_cache
from typing import Any

import streamlit as st

from tco.analyses.answers import YearsPlan
from tco.comparison.results import Comparison
from tco.comparison.study import Study
from tco.finding import Finding
from tco.report.charts import Chart
from tco.report.charts.style import GREY, colour
from tco.report.sentences import sentence
from tco.report.verdict import qualifier_texts, verdict_text
from tco.text import printable

Spec = dict[str, Any]
Cell = str | tuple[str, str]
"""A figure, or a figure and the small print under it."""


def _text(words: str) -> str:
    visit = st.session_state.get("visit")
    return html.escape(printable(visit.plan.worded(words) if visit else words))


def as_label(words: str) -> str:
    """For a widget's hidden label, which Streamlit reads as Markdown."""
    return re.sub(r"[^\w .,+()%/-]", " ", words)


def as_unit(currency: str) -> str:
    """For a label that is shown: letters and currency signs, which can make neither a link nor emphasis."""
    kept = (each if each.isalnum() or unicodedata.category(each) == "Sc" else " " for each in currency)
    return "".join(kept).replace("$", r"\$")


def title(words: str, below: str = "") -> None:
    st.html(f'<h1 class="tco">{_text(words)}</h1>' + (f'<p class="tco note">{_text(below)}</p>' if below else ""))


def heading(words: str) -> None:
    st.html(f'<h2 class="tco">{_text(words)}</h2>')


def say(words: str) -> None:
    st.html(f'<p class="tco">{_text(words)}</p>')


def note(words: str) -> None:
    st.html(f'<p class="tco note">{_text(words)}</p>')


def problem(*messages: str) -> None:
    _boxes("problem", "alert", messages)


def done(*messages: str) -> None:
    _boxes("settled", "status", messages)


def _boxes(kind: str, role: str, messages: Sequence[str]) -> None:
    """One element, which is hidden when there is no message."""
    boxes = "".join(f'<div class="tco box {kind}" role="{role}">{_text(each)}</div>' for each in messages)
    st.html(boxes or '<span class="tco nothing"></span>')


def links(addresses: Iterable[tuple[str, str, str]]) -> None:
    """Each is an address, its words and their small print. It loads in this tab."""
    lines = (
        f'<li><a href="{html.escape(to)}">{_text(words)}</a> <small>{_text(small)}</small></li>'
        for to, words, small in addresses
    )
    st.html(f'<ul class="tco">{"".join(lines)}</ul>')


def answer(sentence: str, beside: Iterable[str] = (), is_settled: bool = False) -> None:
    """The page's main finding, and what qualifies it."""
    more = "".join(f"<p>{_text(each)}</p>" for each in beside)
    _block(f'<div class="tco box{" settled" * is_settled}"><p class="answer">{_text(sentence)}</p>{more}</div>')


def _block(markup: str) -> None:
    """A text element, which AppTest lists, unlike `st.html`. Markdown leaves an HTML block alone until a blank line."""
    inert = re.sub(r"[\n*`\[\]]|:(?=\S)", lambda mark: f"&#{ord(mark[0])};", markup)
    st.markdown(inert, unsafe_allow_html=True)


def verdict(comparison: Comparison, years: YearsPlan | None) -> None:
    answer(verdict_text(comparison, years, "app"), qualifier_texts(comparison, "app"), comparison.is_settled)


def shade(study: Study, name: str) -> str:
    """A candidate's colour in the charts, known before anything is compared."""
    names = [candidate.name for candidate in study.ranked]
    return colour(names.index(name)) if name in names else GREY


def name(words: str, shade: str, beside: str = "") -> None:
    st.html(f'<p class="tco name">{_swatch(shade)}{_text(words)} <small>{_text(beside)}</small></p>')


def bullets(items: Iterable[Cell], under: str = "") -> None:
    """A pair is a name, in bold, and the clause that follows it."""
    lines = [_text(each) if isinstance(each, str) else f"<b>{_text(each[0])}</b> {_text(each[1])}" for each in items]
    if lines:
        head = f'<h2 class="tco">{_text(under)}</h2>' if under else ""
        st.html(f'{head}<ul class="tco">{"".join(f"<li>{line}</li>" for line in lines)}</ul>')


def warnings(notices: Iterable[Finding], under: str = "Warnings") -> None:
    bullets((f"{sentence(notice, 'app')} [{notice.code}]" for notice in notices), under)


def table(
    headers: Sequence[str],
    rows: Iterable[Sequence[Cell]],
    shades: Mapping[str, str] | None = None,
    marked: str | None = None,
) -> None:
    """A row's first cell names it. `shades` colours rows by that name, and the `marked` one stands out."""
    body = ""
    for row in rows:
        (first, flag), *figures = ((cell, "") if isinstance(cell, str) else cell for cell in row)
        swatch = _swatch(shades[first]) if shades and first in shades else ""
        cells = "".join(f"<td>{_cell(*each)}</td>" for each in figures)
        kind = "marked" if first == marked else ""
        body += f'<tr class="{kind}"><th scope="row">{swatch}{_cell(first, flag)}</th>{cells}</tr>'
    head = "".join(f'<th scope="col">{_text(header)}</th>' for header in headers)
    st.html(f'<div class="tco wide"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>')


def _cell(figure: str, small: str) -> str:
    return _text(figure) + (f"<small>{_text(small)}</small>" if small else "")


def _swatch(shade: str) -> str:
    return f'<span class="swatch" style="background: {html.escape(shade)}"></span>'


def chart(drawn: Chart | Spec | None, below: str = "") -> None:
    if drawn is not None:
        spec = deepcopy(drawn) if isinstance(drawn, dict) else drawn.to_dict(validate=False)
        st.vega_lite_chart(spec=spec, width="stretch", theme=None)
        if below:
            note(below)


@lru_cache(64)
def drawn(draw: Callable[..., Chart | None], *arguments: Hashable) -> Spec | None:
    """For a chart on a page with boxes: every entry draws the page again, and Altair is slow."""
    return made.to_dict(validate=False) if (made := draw(*arguments)) is not None else None
