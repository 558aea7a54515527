"""Each request's prompt, reply and cached tokens, as each provider's `usage` counts them."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from tco.arrays import Flags, Floats
from tco.errors import InputError
from tco.files.headers import Header
from tco.files.table import Table
from tco.scenario.traffic import MAX_TOKENS
from tco.traffic.readers.columns import may_hold_text, with_role
from tco.traffic.readers.options import LogOptions, Mapped, ask_column
from tco.traffic.readers.times import refuse_first


class Lengths(NamedTuple):
    """NaN where a cell is empty. The prompt includes its cached part."""

    input_tokens: Floats
    output_tokens: Floats
    cached_tokens: Floats


def lengths_in(table: Table, options: LogOptions) -> Lengths:
    inputs, is_anthropics_name = _length(table, "input_tokens")
    outputs = _length(table, "output_tokens")[0] + np.nan_to_num(_optional(table, "thought_tokens"))
    cached = _optional(table, "cached_tokens", only_mapped=options.states("cached_tokens"))
    read, written = _optional(table, "cache_read_tokens"), np.nan_to_num(_optional(table, "cache_write_tokens"))
    # Anthropic and Bedrock leave what was read from the cache, or written to it, out of `input_tokens`. A gateway that
    # passes their fields on counts it in, which shows in the name `prompt_tokens` or in its total.
    beside = np.nan_to_num(read) + written
    is_counted_in = ~is_anthropics_name | (hint_in(table, "total_tokens", "tokens") == inputs + outputs)
    inputs = inputs + np.where(is_counted_in & (np.nan_to_num(read) <= inputs), 0, beside)
    cached = cached if options.states("cached_tokens") else np.fmax(cached, read)
    if (too_many := cached > inputs).any():
        row = int(np.argmax(too_many))
        raise InputError(
            f"{table.place(row)}: {cached[row]:,.0f} tokens were cached, of a prompt of {inputs[row]:,.0f}. If the "
            "prompt's count leaves them out, name their column cache_read_input_tokens. To plan without them, add "
            "--trace-column cached_tokens=none."
        )
    return Lengths(inputs, outputs, cached)


def hint_in(table: Table, role: str, unit: str) -> Floats:
    """A column that the requests can do without. It is all NaN unless it holds numbers."""
    for header in with_role(table.headers, role):
        with suppress(InputError):
            return table.numbers(header, unit, words={"nan": np.nan})
    return np.full(len(table), np.nan)


def _length(table: Table, role: str) -> tuple[Floats, Flags]:
    """Columns of the same meaning fill each other's empty cells. Also says where the column is named as the role."""
    names = [header.text for header in table.headers]
    if not (headers := with_role(table.headers, role)):
        raise ask_column(
            f"{table.origin}: has no column {role}. Its header row begins: {table.first_headers}.", role, names
        )
    first, *rivals = sorted(headers, key=lambda header: header.key != role)
    tokens = _counts(table, first)
    has_own_name = ~np.isnan(tokens) & (first.letters.removeprefix("usage") == role.replace("_", ""))
    for rival in rivals:
        if first.key == role != rival.key and not np.isnan(tokens).any():
            continue
        others = _counts(table, rival)
        if (np.abs(tokens - others) > 0).any() and (first.key != role or rival.key == role):
            problem = f"{table.origin}: {first.text!r} and {rival.text!r} could both be {role}."
            raise ask_column(problem, role, names, first.text)
        tokens = np.where(np.isnan(tokens), others, tokens)
    return tokens, has_own_name


def _optional(table: Table, role: str, only_mapped: bool = False) -> Floats:
    headers = [each for each in with_role(table.headers, role) if isinstance(each, Mapped) or not only_mapped]
    return np.asarray(np.fmax.reduce([np.full(len(table), np.nan), *(_counts(table, header) for header in headers)]))


def _counts(table: Table, header: Header) -> Floats:
    if may_hold_text(header) and not table.texts(header).str.fullmatch(r"[0-9., ]*").all():  # Never show a prompt.
        raise InputError(f"{table.origin}: {header.text} holds text. Add the columns input_tokens and output_tokens.")
    tokens = table.numbers(header, "tokens", whole=True, words={"nan": np.nan})
    refuse_first(table, header, tokens < 0, "is negative. Give the length in tokens, or remove the row.")
    refuse_first(table, header, tokens > MAX_TOKENS, f"is over {MAX_TOKENS:,} tokens. Check the column.")
    return np.rint(tokens)
