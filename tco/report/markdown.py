"""A comparison as a summary to paste into a ticket: GitHub-flavoured Markdown, in which a name is only ever text."""

import re
from collections.abc import Iterable, Iterator

from tco.analyses.answers import YearsPlan
from tco.comparison.results import Comparison, Ranking
from tco.report.assumptions import assumption_paragraphs
from tco.report.findings import question
from tco.report.ranking_table import Cell, price_sources, ranking_headers, ranking_note, ranking_row, ranking_title
from tco.report.verdict import caveat_texts, qualifier_texts, verdict_text, why_lost_texts
from tco.report.warnings import brief_warnings
from tco.report.workloads import TextTable, cache_table, chargeback_tables
from tco.text import printable
from tco.version import __version__

_MARKUP = re.compile(r"[\\*\[\]|~#$]|(?<![^\W_])_|_(?![^\W_])")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "`": "&#96;"}
_NEEDS_AN_ENTITY = re.compile(r"[&`]|[<>](?!= )")
_LINKED_UNASKED = re.compile(r"((?:(?:@|#(?=\d)|(?:https?|ftp)://|\bwww\.)[\w./-]*\w)+)", re.IGNORECASE)
"""What a tracker takes for a mention, a ticket or an address however it is escaped, unless it is set as code."""
_STARTS_A_BLOCK = re.compile(r"^(\d{1,9}(?=[.)](?: |$))|(?=[-+>]))")


def markdown_report(comparison: Comparison, years: YearsPlan | None = None) -> str:
    traffic, targets = question(comparison)
    losers = [f"**{_text(name)}** {_text(why)}." for name, why in why_lost_texts(comparison).items()]
    notices = brief_warnings(comparison)
    blocks = [
        f"# {_text(comparison.scenario.name)}",
        f"**{_text(verdict_text(comparison, years))}**",
        *map(_text, qualifier_texts(comparison)),
        f"- Traffic: {_text(traffic)}.\n- Target: {_text(targets)}.",
        *(block for ranking in comparison.rankings for block in _ranking(comparison, ranking)),
        *(block for table in (*chargeback_tables(comparison), cache_table(comparison)) for block in _table(table)),
        *_bullets("Why not the others", losers),
        *_bullets(
            "Sources of the prices",
            (f"**{_text(name)}** at {_text(text)}." for name, text in price_sources(comparison)),
        ),
        *_bullets("Caveats of the measurements", map(_text, caveat_texts(comparison))),
        *_bullets("Assumptions", map(_text, assumption_paragraphs(comparison))),
        *_bullets("Warnings", (f"{_text(notice.text)} (`{notice.code}`)" for notice in notices)),
        f"Made by tco {__version__}, seed {comparison.scenario.seed}.",
    ]
    return "\n\n".join(blocks) + "\n"


def _ranking(comparison: Comparison, ranking: Ranking) -> Iterator[str]:
    headers = ranking_headers(comparison)
    rows = [headers, [":--", *["--:"] * (len(headers) - 1)]]
    for result in map(comparison.named, ranking.names):
        rows.append([_cell(cell, result.name == ranking.winner) for cell in ranking_row(comparison, result)])
    yield f"## {_text(ranking_title(ranking))}"
    yield "\n".join(f"| {' | '.join(row)} |" for row in rows)
    yield ranking_note(comparison)


def _table(table: TextTable | None) -> Iterator[str]:
    if table:
        cells = [[_cell((cell, ""), is_bold=False) for cell in row] for row in table.rows]
        yield f"## {_text(table.title)}"
        rows = [table.headers, [":--", *["--:"] * (len(table.headers) - 1)], *cells]
        yield "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cell(cell: Cell, is_bold: bool) -> str:
    first, note = map(_text, cell)
    first = "-" if cell[0] == "-" else f"**{first}**" if is_bold and first else first
    return f"{first} ({note})" if note else first


def _bullets(title: str, items: Iterable[str]) -> list[str]:
    lines = "\n".join(f"- {item}" for item in items)
    return [f"## {title}", lines] if lines else []


def _text(words: str) -> str:
    """On one line, with nothing that a renderer would take for markup."""
    pieces = _LINKED_UNASKED.split(" ".join(printable(words).split()))
    text = "".join(f"`{piece}`" if place % 2 else _escaped(piece) for place, piece in enumerate(pieces))
    return _STARTS_A_BLOCK.sub(r"\1\\", text)


def _escaped(text: str) -> str:
    return _NEEDS_AN_ENTITY.sub(lambda match: _ENTITIES[match.group()], _MARKUP.sub(r"\\\g<0>", text))
