"""Drop-downs that say which of a home-made table's columns holds what, and boxes for what results do not state."""

from collections.abc import Callable
from pathlib import Path

import streamlit as st

from tco.app import controls, parts
from tco.app.typed import number_from
from tco.app.visit import Visit
from tco.comparison.uploads import proposal_to_mend
from tco.curves.columns import MAPPABLE, UNKNOWN
from tco.curves.mapping import Proposal
from tco.errors import InputError
from tco.scenario.measurements import Columns

_NOT_USED = "not used"
_AS_HEADED = "as its header says"
_TIME_UNITS = (_AS_HEADED, "ms", "s", "us")
_STATED = {
    "input_tokens": "Prompt, tokens",
    "output_tokens": "Reply, tokens",
    "concurrency": "Concurrency",
    "request_rate": "Request rate, a second",
    "requests": "Requests a run",
    "devices": "Devices",
    "cached_prompt_share": "Found cached, a share",
}
"""What results may lack, but which can be the same for every run."""


def form(visit: Visit, path: Path, proposal: Proposal, use: Callable[[Columns], str | None]) -> None:
    """It starts from the proposal, and `use` gets what the user has made of that."""
    picked, headers = visit.picked, list(dict.fromkeys(proposal.headers))
    meanings = {header: _meaning(header, proposal) for header in headers}
    from_headers = {name for name, _ in meanings.values()}

    def place(*names: str) -> str:
        return repr((path, proposal.taken, *names))

    def read() -> str | None:
        stated: dict[str, str | float] = dict.fromkeys(proposal.taken, "")
        for header in headers:
            name, unit = picked[place(header)], picked.get(place(header, "unit"), _AS_HEADED)
            if stated.get(name):
                raise InputError(f"Two columns are taken as {name}. Set one of them to “{_NOT_USED}”.")
            if name != _NOT_USED:
                stated[name] = f"{header} ({unit})" if _is_a_time(name) and unit != _AS_HEADED else header
        for name in _STATED:
            if (text := picked[place("", name)].strip()) and not stated.get(name):
                stated[name] = text if text in (UNKNOWN, "inf") else number_from(text, "share") or 0.0
        try:
            return use(Columns.model_validate(stated))
        except InputError as error:
            raise InputError(" ".join(needs(proposal_to_mend(error)))) from None

    options = [_NOT_USED, *MAPPABLE]
    for header, (name, unit) in meanings.items():
        words, meaning, timed = st.columns([2, 2, 2], vertical_alignment="center")
        label, looks = parts.as_label(header), {"label_visibility": "collapsed"}
        with words:
            parts.say(header)
        with meaning:
            chosen = controls.pick(visit, place(header), f"Column {label}", options, options.index(name), **looks)
        with timed:
            if _is_a_time(chosen):
                units = list(dict.fromkeys((*_TIME_UNITS, unit)))
                controls.pick(visit, place(header, "unit"), f"Unit of {label}", units, units.index(unit), **looks)
    parts.note(
        f"What the file lacks can be stated for every run. A length is a mean, and the prompt's may be “{UNKNOWN}”."
    )
    for column, (name, label) in zip(st.columns(4) * 2, _STATED.items(), strict=False):
        with column:
            value = "" if name in from_headers else proposal.taken.get(name, "")
            controls.entry(visit, place("", name), label, value)
    controls.button(visit, "Read the table" if headers else "Read the results", read, about=path, type="primary")


def needs(proposal: Proposal) -> list[str]:
    """What stands in the way of reading it, as sentences."""
    boxes = {name: f", or a number under {label.partition(',')[0]}" for name, label in _STATED.items()}
    missing = [f"It needs {' or '.join(names[:2])}{boxes.get(names[0], '')}." for names in proposal.missing]
    return [*missing, *(doubt[0].upper() + doubt[1:] for doubt in proposal.doubts)]


def _meaning(header: str, proposal: Proposal) -> tuple[str, str]:
    """Our name for it, and its unit."""
    for name, text in proposal.taken.items():
        if text == header:
            return name, _AS_HEADED
        if text not in proposal.headers and text.startswith(f"{header} ("):
            return name, text[len(header) + 2 : -1]
    return _NOT_USED, _AS_HEADED


def _is_a_time(name: str) -> bool:
    return name in MAPPABLE and MAPPABLE[name].unit in ("ms", "s")
