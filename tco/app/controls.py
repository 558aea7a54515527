"""Streamlit's widgets, each drawn from a value and reporting to a `Visit`. Pages make no widget in another way."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, Literal, TypeVar

import streamlit as st

from tco.app.visit import Control, Visit
from tco.files.uploads import Upload

Section = TypeVar("Section")
Take = Callable[[Any], str | None]


def reporting(visit: Visit, control: Control) -> dict[str, Any]:
    """A widget's key and callback. The callback touches nothing of Streamlit's, so it cannot be interrupted."""
    callback = "on_click" if control.is_button else "on_change"
    return {"key": control.key, callback: lambda: visit.touched.append(control)}


def text(
    visit: Visit,
    identity: Hashable,
    label: str,
    value: str,
    take: Take,
    means_it: Callable[[str], bool] = lambda _: False,
    **looks: Any,
) -> None:
    """A box stays as it was typed, such as 2M for 2,000,000, for as long as that `means_it`."""
    control = visit.control(identity, value, take, lambda each: each.seen == value or means_it(each.seen))
    st.text_input(label, control.seen, autocomplete="off", **reporting(visit, control), **looks)


def flag(visit: Visit, identity: Hashable, label: str, value: bool, take: Take, **looks: Any) -> None:
    st.checkbox(label, value, **reporting(visit, visit.control(identity, value, take)), **looks)


def choice(
    visit: Visit,
    identity: Hashable,
    label: str,
    options: Sequence[str],
    value: str | None,
    take: Take,
    kind: Literal["list", "row"] = "list",
    **looks: Any,
) -> None:
    value = value if value in options else None
    common = reporting(visit, visit.control((identity, tuple(options)), value, take)) | looks
    index = None if value is None else options.index(value)
    if kind == "row":
        st.radio(label, options, index, horizontal=True, **common)
    else:
        st.selectbox(label, options, index, **common)


def button(
    visit: Visit,
    label: str,
    act: Callable[[], str | None],
    about: Hashable = None,
    repeats: bool = False,
    **looks: Any,
) -> None:
    """Unless it `repeats`, a second click on the same drawing of it does nothing. `about` is what it acts on."""
    control = visit.control(("button", label, about), None, lambda _: act())
    control.is_button, control.works_once = True, not repeats
    st.button(label, **reporting(visit, control), **looks)


def uploader(
    visit: Visit,
    identity: Hashable,
    label: str,
    take: Callable[[list[Upload]], str | None],
    help: str,
    many: bool = False,
) -> None:
    """It is replaced by an empty one after each upload: the files are then the plan's."""

    def received(files: Any) -> str | None:
        control.is_spent = bool(files)
        uploads = [Upload(file.name, file.getvalue()) for file in (files if many else [files]) if file]
        control.seen = control.first
        return take(uploads) if uploads else None

    control = visit.control(identity, [] if many else None, received)
    st.file_uploader(label, accept_multiple_files=many, help=help, **reporting(visit, control))


def tabs(place: str, sections: Mapping[str, Section]) -> Iterator[tuple[Any, Section]]:
    """Each tab with its section. A tab's `open` says whether it is worth working out."""
    return zip(st.tabs(list(sections), key=f"{place} tab", on_change="rerun"), sections.values(), strict=True)


def pick(visit: Visit, place: str, label: str, options: Sequence[str], default: int | None = 0, **looks: Any) -> str:
    """A choice of what to look at, or an entry of a form. It is remembered across pages."""
    if visit.picked.get(place) not in options:
        visit.picked[place] = None if default is None else options[default]
    choice(visit, place, label, options, visit.picked[place], _picking(visit, place), **looks)
    return str(visit.picked[place] or "")


def several(visit: Visit, place: str, label: str, options: Sequence[str]) -> list[str]:
    chosen = visit.picked[place] = [each for each in visit.picked.get(place, ()) if each in options]
    control = visit.control((place, tuple(options)), chosen, _picking(visit, place))
    st.multiselect(label, options, chosen, **reporting(visit, control))
    return chosen


def entry(visit: Visit, place: str, label: str, default: str = "", **looks: Any) -> None:
    """A box of a form. Its button finds the text in `visit.picked`."""
    text(visit, place, label, visit.picked.setdefault(place, default), _picking(visit, place), **looks)


def note(visit: Visit, place: str, label: str, **looks: Any) -> str:
    """Text that is kept with the plan, but is no key of its scenario."""
    plan = visit.plan
    value = plan.history.notes.get(place, "")
    text(visit, place, label, value, lambda new: plan.remember(notes=plan.history.notes | {place: new}), **looks)
    return value.strip()


def _picking(visit: Visit, place: str) -> Take:
    return lambda value: visit.picked.update({place: value})
