"""Where a plan comes from, and how it is kept."""

from contextlib import suppress
from datetime import date

import streamlit as st

from tco.app import controls, edits, opening, parts, store, uploading
from tco.app.typed import number_from
from tco.app.visit import Visit
from tco.catalog.curves import catalog_models
from tco.comparison.bundle import SCENARIO_NAME
from tco.errors import InputError
from tco.files.examples import example_scenarios, examples_root
from tco.files.limits import MEGABYTE
from tco.files.uploads import MAX_KEPT_BYTES
from tco.scenario.toml_file import read_toml


def show(visit: Visit) -> None:
    parts.title("Start", "Each way changes the plan on screen, and Undo brings it back.")
    choices(visit)
    parts.heading("How this plan is kept")
    parts.say(
        "Every change is saved at once, uploads included, in the data folder of whoever runs this server. Bookmark "
        "this page's address to come back to it. Whoever you send the address to can see the plan and its files, and "
        "gets a copy of their own. No one else can list or guess it."
    )
    parts.note(
        f"A plan is kept for {store.KEPT_DAYS} days after its last use, with up to {MAX_KEPT_BYTES // MEGABYTE:,} "
        f"MB of files. The server keeps up to {store.MAX_PLANS:,} plans and {store.MAX_TOTAL_BYTES // MEGABYTE:,} MB."
    )
    with st.popover("Delete this plan"):
        parts.say("Its files and its history go too, and this cannot be undone. Colleagues' copies stay.")
        controls.button(visit, "Delete it for good", lambda: opening.delete(visit.plan), type="primary")
    parts.heading("Your other plans")
    parts.links([*_others(visit), ("?plan=", "Begin a new plan", "This one stays at its address.")])


def choices(visit: Visit) -> None:
    model, own, example = (column.container(border=True, height="stretch") for column in st.columns(3))
    with model:
        parts.heading("Pick a model")
        _models(visit)
    with own:
        parts.heading("Bring your own results")
        uploading.results(visit, "Results or a bundle")
    with example:
        parts.heading("Open an example")
        _examples(visit)


def _models(visit: Visit) -> None:
    names = [each.name for each in sorted(catalog_models(), key=lambda each: -each.curves)]

    def picked() -> str:
        said = edits.add_model(visit.plan, visit.picked["model"], number_from(visit.picked.get("volume", "")))
        visit.next_page = "compare"
        return said

    about = "Other people's measurements of it, and its hosted APIs, at listed prices."
    controls.pick(visit, "model", "Model", names, help=about)
    if visit.plan.revision.example:
        controls.entry(visit, "volume", "Your requests a day", "50,000")
    controls.button(visit, "Rank its set-ups", picked, type="primary")


def _examples(visit: Visit) -> None:
    examples = {name: path for path, name in example_scenarios().items()}

    def opened() -> str:
        name = visit.picked["example"]
        opening.open_paths(visit.plan, [examples_root() / examples[name]], is_example=True)
        visit.next_page = "compare"
        return f"Opened the example “{name}”. Undo brings back the plan before it."

    controls.pick(visit, "example", "Example", list(examples))
    controls.button(visit, "Open it", opened)


def _others(visit: Visit) -> list[tuple[str, str, str]]:
    """Those changed in this browser."""
    links = []
    for home in store.changed_by(visit.browser):
        with suppress(InputError):
            title = str(read_toml(home / SCENARIO_NAME).get("name", "Comparison"))
            opened = f"last opened on {date.fromtimestamp(store.opened_at(home))}"
            links += [(f"?plan={home.name}", title, opened)] * (home != visit.plan.home)
    return links
