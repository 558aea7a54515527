"""What ties a log's requests together: the ids of their conversations, and the hashes of their prompts' blocks."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from tco.arrays import Flags, Floats, Ints
from tco.files.numbers import BLANKS
from tco.files.table import Table
from tco.finding import Finding
from tco.traffic.prefix_tree import BlockPaths, BlockRun
from tco.traffic.readers.columns import with_role
from tco.traffic.readers.options import LogOptions, TraceQuestionError
from tco.traffic.readers.tokens import hint_in
from tco.traffic.trace import Trace

_BLOCK_SIZES = (512, *(2**power for power in range(15) if power != 9))
"""Mooncake's first, for a trace whose prompts are so short that several fit."""
_ID = re.compile(r"(\d{1,20})(?:\.\.(\d{1,20}))?(?![^\s,;\]'\"])|([^\s,;\[\]'\"]+)")
_GROWING_SHARE = 0.75
"""Nearly every turn's prompt is longer than the last one. Among unrelated requests, half are."""


def ids_in(table: Table, *roles: str) -> Ints:
    """A number for each row's text in these columns. It is 0 where the first is empty."""
    columns = [table.texts(header) for role in roles for header in with_role(table.headers, role)[:1]]
    hashed = pd.util.hash_pandas_object(pd.concat(columns, axis=1), index=False).to_numpy().view(np.int64)
    return np.where(columns[0].str.lower().isin(BLANKS), 0, hashed)


def structure_in(table: Table, paths: BlockPaths, options: LogOptions) -> dict[str, Ints | Floats]:
    """The columns that `with_conversations` and `with_prefixes` need, of those that this part has."""
    found = {role: with_role(table.headers, role) for role in ("conversation", "think_s", "hash_ids", "block_size")}
    for role in ("conversation", "hash_ids"):
        if getattr(options.columns, role) == ("none",):
            found[role] = []
    columns: dict[str, Ints | Floats] = {}
    if found["conversation"]:
        columns |= {"session": ids_in(table, "conversation"), "speaker": ids_in(table, "conversation", "agent")}
        if found["think_s"]:
            columns["think_s"] = hint_in(table, "think_s", "s")
    if found["hash_ids"]:
        scopes = np.zeros(len(table), np.int64)
        for header in with_role(table.headers, "hash_id_scope")[: "session" in columns]:
            scopes = np.where(table.texts(header) == "local", columns["session"], 0)
        prompts = zip(table.texts(found["hash_ids"][0]).tolist(), scopes.tolist(), strict=True)
        columns["last_run"], columns["blocks"] = np.array([paths.add(_runs(ids), scope) for ids, scope in prompts]).T
        if found["block_size"]:
            columns["block_size"] = hint_in(table, "block_size", "tokens")
    return columns


def _runs(cell: str) -> Iterator[BlockRun]:
    """`[4, 5, 6, 9]`, or `4..6 9`, as (4, 3) and (9, 1). An id that is not a number stands alone."""
    first, count = 0, 0
    for low, high, word in _ID.findall("" if cell.lower() in BLANKS else cell):
        if count and (word or int(low) != first + count):
            yield first, count
            count = 0
        if word:
            yield word, 1
        else:
            first = first if count else int(low)
            count += min(max(int(high) - int(low), 0), 2**31) + 1 if high else 1
    if count:
        yield first, count


def with_conversations(trace: Trace, speakers: Ints, think_s: Floats | None, origin: str) -> Trace:
    """A prompt that is no longer than the one before cannot repeat it, so it begins a new conversation."""
    order = np.argsort(speakers, kind="stable")
    follows = (np.diff(speakers[order]) == 0) & (speakers[order][1:] != 0)
    grows = follows & (np.diff(trace.input_tokens[order]) > 0)
    if not follows.any():
        return trace
    if (share := float(grows.sum() / follows.sum())) < _GROWING_SHARE:
        return replace(trace, notices=(*trace.notices, Finding("conversations_unused", origin=origin, share=share)))
    opens, numbers = np.empty(len(order), bool), np.empty(len(order), np.int64)
    opens[order] = np.append(True, ~grows)
    numbers[order] = np.cumsum(opens[order])
    waits_s = None if think_s is None else np.where(opens | (think_s < 0), np.nan, think_s)
    return replace(trace, conversation=pd.factorize(numbers)[0].astype(np.int32), think_s=waits_s)


def with_prefixes(
    trace: Trace, paths: BlockPaths, requests: pd.DataFrame, stated_tokens: int | None, origin: str
) -> Trace:
    """`requests` has the columns of `structure_in`, and the file's row numbers as its index."""
    blocks = requests["blocks"].fillna(0).to_numpy(np.int64)
    if not blocks.any():
        return trace
    logged = requests["block_size"].dropna().unique().tolist() if "block_size" in requests else []
    sizes = (*(int(size) for size in logged if size >= 1), *_BLOCK_SIZES)
    misfits = {size: _misfits(trace, blocks, size) for size in (stated_tokens or sizes[0], *sizes)}
    fitting = next((size for size, misfit in misfits.items() if not misfit.any()), None)
    size = stated_tokens or fitting or min(misfits, key=lambda each: misfits[each].sum())
    if misfits[size].any():
        at = int(np.argmax(misfits[size]))
        row, prompt, ids = int(requests.index[at]), int(trace.input_tokens[at]), int(blocks[at])
        if stated_tokens:
            raise _block_size_error(f"{origin}, row {row}", prompt, ids, size, fitting)
        unused = Finding("hash_ids_unused", origin=origin, row=row, prompt_tokens=prompt, ids=ids, block_tokens=size)
        return replace(trace, notices=(*trace.notices, unused))
    tree = paths.tree(requests["last_run"].fillna(-1).to_numpy(np.int64), blocks, trace.input_tokens, size)
    return replace(trace, prefixes=tree, block_tokens=size)


def _misfits(trace: Trace, blocks: Ints, size: int) -> Flags:
    """A last, partial block may have an id or not. A prompt may also have no ids at all."""
    return np.asarray((blocks > 0) & (np.abs(blocks * size - trace.input_tokens) >= size))


def _block_size_error(place: str, prompt: int, ids: int, size: int, fitting: int | None) -> TraceQuestionError:
    mend = (
        f"Every row fits blocks of {fitting}: give --trace-block-tokens {fitting}, or traffic.trace_block_tokens."
        if fitting
        else "No usual block size fits every row. Mend the row, or leave the ids out with --trace-column hash_ids=none."
    )
    problem = f"has {ids:,} hash_ids, but its prompt of {prompt:,} tokens makes {prompt / size:,.1f} blocks of {size}"
    return TraceQuestionError(f"{place}: {problem}.", mend, "traffic.trace_block_tokens", [fitting] if fitting else [])
