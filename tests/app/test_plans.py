"""One source of truth, and nothing lost: late and repeated events, reloads, colleagues, limits and a random walk."""

import json
import os
import random
import tomllib
from contextlib import suppress

import pytest

from tco.app import opening, shell, store
from tco.app.jobs import Jobs
from tco.app.views import traffic
from tco.errors import InputError
from tests.app.driver import App, compared_bundle
from tests.comparison.made_up import candidate, table

ME, COLLEAGUE = "1" * 32, "2" * 32


@pytest.fixture(autouse=True)
def as_browser(monkeypatch):
    def known_as(name):
        monkeypatch.setattr(shell, "browser_name", lambda: name)

    known_as(ME)
    return known_as


def restarted():
    opening._open_plans.clear()


def control_of(app, kind, label):
    key = app._labelled(kind, label).key
    return next(each for each in app.visit._listening if each.key == key)


def test_what_a_slow_screen_sends_for_a_removed_candidate_reaches_no_other(start):
    app = start(*(candidate(name, rent={"hourly": rent}) for name, rent in (("a", 1), ("b", 2), ("c", 3))))
    app.go("measurements")
    name, rent = control_of(app, "text_input", "Name"), control_of(app, "text_input", "Rent,")
    remove = control_of(app, "button", "Remove")
    app.click("Remove")
    app.visit.touched += [remove, name]
    app.visit.receive({name.key: "a", rent.key: "0.5"})
    assert {each.name: each.rent.hourly for each in app.plan.scenario.candidates} == {"b": 2, "c": 3}
    assert "no longer in the plan" in app.run().problems[0]


def test_a_price_follows_its_candidate_through_a_renaming_and_a_switch_to_owning(app):
    price = control_of(app.go("measurements"), "text_input", "Price of gpu")
    app.type("Name", "big").choose("Hardware", "Owned")
    app.visit.receive({price.key: "9000"})
    assert (app.plan.stated("candidate.big.own"), app.plan.stated("candidate.big.rent")) == ({"price": 9000}, None)


def test_an_old_value_that_is_sent_again_changes_nothing(app):
    box = control_of(app.go("measurements"), "text_input", "Price of gpu")
    app.type("Price of gpu", "3").type("Rent,", "4")
    app.visit.receive({box.key: "3"})
    assert app.run().box("Price of gpu") == "4"
    uploader = control_of(app, "file_uploader", "Drop all")
    app.upload({"new.csv": table("new", 20, 0.5, 32)})
    app.visit.receive({uploader.key: ["the same files"]})
    assert (app.run().names, app.problems) == (["gpu", "cpu", "new"], [])


def test_the_profile_takes_each_edited_hour_and_outlasts_an_edit_of_a_label(app):
    app.go("traffic")
    for cells, at_nine in (({"Hour": "x"}, 1), ({"Hour": "x", "Weekday": 3}, 3), ({"Weekday": None}, 3)):
        editor = app.visit._controls[app.plan.owner_of(""), "hours"]
        app.visit.receive({editor.key: {"edited_rows": {9: cells}}})
        assert traffic._days_of(app.plan, "")[:, 9].tolist() == [at_nine] * 5 + [1, 1]
    assert "That hour is not changed" in app.visit.outcomes[0].message


def test_a_restart_brings_back_the_plan_with_its_uploads_its_draft_and_its_history(app, data_folder):
    app.go("measurements").upload({"new.csv": table("new", 20, 0.5, 32)}).type("Price of new", "0.01")
    app.go("export").draft("hourly = 2\n", "hourly = 7\n")
    restarted()
    again = App(app.plan.id).go("export")
    assert (again.plan.id, again.answer) == (app.plan.id, app.answer)
    assert "hourly = 7" in again.test.text_area[0].value
    assert again.click("Undo").click("Undo").names == ["gpu", "cpu"]
    assert again.click("Redo").click("Redo").answer == app.answer
    kept = tomllib.loads((data_folder / "plans" / app.plan.id / "scenario.toml").read_text())
    assert (app.plan.home / kept["candidate"][2]["measurements"][0]).is_file()


def test_a_damaged_history_costs_only_the_undoing(app):
    app.type("Price of gpu", "3")
    (app.plan.home / store.HISTORY_NAME).write_text('{"revisions": [{"to')
    restarted()
    assert App(app.plan.id).box("Price of gpu") == "3"


def test_a_colleague_gets_a_copy_without_the_past_and_cannot_list_or_delete_the_original(app, as_browser):
    app.go("measurements").upload({"secret.csv": table("secret", 20, 0.5, 32)}).click("Remove").type("Title", "Mine")
    assert f"?plan={app.plan.id}" in App().go("start").markup
    as_browser(COLLEAGUE)
    copy = App(app.plan.id)
    assert (copy.answer, copy.plan.id != app.plan.id) == (app.go("compare").answer, True)
    assert not [path for path in copy.plan.home.rglob("*") if path.is_file() and b"secret" in path.read_bytes()]
    home = copy.type("Price of gpu", "9").go("start").plan.home
    assert app.plan.id not in copy.markup
    assert "The plan is deleted" in copy.click("Delete it for good").text
    assert (home.exists(), app.run().box("Price of gpu")) == (False, "2")


@pytest.mark.parametrize("address", ["0" * 32, "..", "../plans"])
def test_an_address_with_no_plan_says_so(app, address):
    assert "No plan is kept at that address" in App(address).text


def test_room_is_made_from_expired_and_unchanged_plans_and_never_from_work(app, monkeypatch):
    monkeypatch.setattr(store, "MAX_PLANS", 3)
    unchanged, expired = opening.new_plan(ME).home, opening.new_plan(ME)
    for plan in (app.plan, expired):
        plan.edit({"name": "Work"}, "Title")
    os.utime(expired.home, (0, 0))
    restarted()
    made = [opening.new_plan(ME), opening.new_plan(ME)]
    assert [home.exists() for home in (app.plan.home, expired.home, unchanged)] == [True, False, False]
    with pytest.raises(InputError, match="limit of 3 plans"):
        opening.new_plan(ME)
    monkeypatch.setattr(store, "MAX_TOTAL_BYTES", 0)
    assert "would pass the limit" in app.go("measurements").upload({"new.csv": table("new", 9, 1, 8)}).problems[0]
    assert all(plan.home.exists() for plan in made)


def test_a_change_that_cannot_be_saved_is_not_shown_as_made(app):
    (app.plan.home / store.HISTORY_NAME).mkdir()
    assert "cannot be written" in app.type("Price of gpu", "0.01").problems[0]
    assert app.answer.startswith("cpu is the cheapest")


def test_work_on_an_older_plan_stops_and_is_never_handed_out():
    texts = ["old"]
    jobs = Jobs(lambda: texts[-1])
    job = jobs.ask("cost", lambda: (texts.append("new"), jobs.report("Simulating", 1, 5), "finished"))
    job.finished.wait()
    assert (job.value, jobs.find("cost")) == (None, None)
    texts.append("old")
    assert jobs.find("cost") is None


def _edits(app, rng):
    def price():
        return f"{rng.uniform(0.05, 3):.2f}"

    def on_a_candidate():
        return app.go("measurements").choose("Candidate", rng.choice(app.names), "selectbox")

    return [
        lambda: app.type(f"Price of {rng.choice(app.names)}", price()),
        lambda: app.type(f"Price of {rng.choice(app.names)}", rng.choice(["", "-1", "lots"])),
        lambda: app.type("TPOT", rng.choice(["50", "100", ""])),
        lambda: app.type("Requests a second", rng.choice(["0.5", "2"])),
        lambda: on_a_candidate().type("Name", rng.choice("abc")),
        lambda: on_a_candidate().click(rng.choice(["Copy", "Remove"])),
        lambda: on_a_candidate().choose("Hardware", rng.choice(["Owned", "Rented"])),
        lambda: on_a_candidate().choose("Replicas", "Fixed").type("Replicas", rng.choice(["1", "3"])),
        lambda: app.go("measurements").upload({"gpu.csv": table("gpu", 20, 0.5, 32)}),
        lambda: app.go("export").draft("replications", f"# {price()}\nreplications").click("Apply"),
        lambda: app.click(rng.choice(["Undo", "Undo", "Redo"])),
    ]


@pytest.mark.parametrize("seed", range(int(os.environ.get("TCO_TEST_WALKS", "1"))))
def test_after_any_edits_the_boxes_the_screen_the_files_and_the_command_agree(app, seed, tmp_path):
    rng, first = random.Random(seed), app.plan.revision.toml
    for step in range(1, 25):
        with suppress(App.Disabled):
            rng.choice(_edits(app, rng))()
        if step % 8:
            continue
        saved = json.loads(app.go("export").download("JSON"))
        again = compared_bundle(app.download("Bundle"), tmp_path)
        on_screen = app.answer
        assert (
            on_screen.replace("type one in the sidebar", "--price NAME=HOURLY") == saved["verdict"] == again["verdict"]
        )
        assert [each["monthly_cost"] for each in saved["candidates"]] == [
            each["monthly_cost"] for each in again["candidates"]
        ]
        if app.visit.unapplied:
            assert "Results are without" in app.text
            app.click("Discard")
        for each in again["scenario"]["candidate"]:
            price = (each.get("own") or {}).get("price") or (each.get("rent") or {}).get("hourly")
            assert float(app.box(f"Price of {each['name']}") or 0) == (price or 0)
        restarted()
        app = App(app.plan.id)
        assert app.answer == on_screen
    while app.plan.history.at:
        app.plan.step(-1)
    assert app.plan.revision.toml == first
