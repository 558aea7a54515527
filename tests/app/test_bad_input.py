"""Bad values and files show their message in place, and the last good result stays."""

import tomllib

import pytest

from tco.app.parts import as_unit
from tco.app.server import SETTINGS
from tco.app.typed import number_from
from tco.errors import InputError
from tests.app.driver import sweep, zipped
from tests.comparison.made_up import candidate, table
from tests.conftest import ROOT

SCENARIO = '[[candidate]]\nname = "mine"\nmeasurements = ["{}"]\n'


@pytest.mark.parametrize(
    ("text", "number"),
    [("2,000,000", 2e6), ("2.5M", 2.5e6), (" $1.861 ", 1.861), ("1e3", 1000), (".5", 0.5), ("", None)],
)
def test_numbers_are_read_as_typed(text, number):
    assert number_from(text) == number


def test_a_box_takes_its_own_unit():
    typed = [("8B", "billions"), ("350M", "billions"), ("8", "billions"), ("60%", "share"), ("60%", "points")]
    assert [number_from(text, scale) for text, scale in typed] == [8, 0.35, 8, 0.6, 60]
    assert number_from("50 ms", unit="ms") == 50


@pytest.mark.parametrize("text", ["1,5", "0,850", "nan", "inf", "1e999", "50 ms", "5%", "1.2.3"])
def test_what_is_not_plainly_a_number_is_refused(text):
    with pytest.raises(InputError, match="is not a number"):
        number_from(text)


def test_a_share_typed_into_a_box_of_percent_is_not_taken_for_a_tiny_target(app):
    assert "Write 99, or 0.99% if that is meant" in app.type("Met by", "0.99").problems[0]
    assert "Met by is not applied. It must be at most 100%." in app.type("Met by", "150").problems[0]
    assert "Results are without Met by" in app.text
    assert app.click("Discard").box("Met by") == "95"
    assert app.type("Met by", "99.9").plan.scenario.slo.attainment == 0.999


def test_a_bad_value_stays_in_its_box_with_its_message(app):
    before = app.answer
    for label, text, message in (
        ("Price of gpu", "-1", "Rent of gpu is not applied. It must be at least 0."),
        ("TPOT", "fast", "not a number"),
    ):
        app.type(label, text)
        assert any(message in problem for problem in app.problems)
        assert (app.box(label), app.answer) == (text, before)
    assert not app.type("TPOT", "100").type("Price of gpu", "2").problems


def test_two_values_that_are_valid_only_together_are_applied_together(app):
    app.go("traffic", "Lengths").type("Prompt p95", "100")
    assert app.problems
    app.type("Prompt mean", "50")
    assert not app.problems
    assert app.plan.stated("traffic.input_tokens") == {"mean": 50, "p95": 100}


def test_a_scenario_that_cannot_be_compared_shows_no_result_and_can_be_undone(start):
    app = start(candidate("gpu", rent={"hourly": 1}), traffic={"rate_rps": 2, "duration_s": 600})
    before = app.answer
    app.go("export").draft("[traffic]", '[quality]\nbaseline = "gpu"\nshare_of_baseline = 0.9\n[traffic]').click(
        "Apply"
    )
    assert "has no score" in app.problems[0]
    assert before not in app.text
    assert (app.click("Undo").problems, app.answer) == ([], before)


def test_a_fault_of_the_library_shows_no_traceback(app):
    app.plan.planner.mapper = lambda function, items: 1 / 0
    next(box for box in app.test.text_input if box.label == "TPOT, ms").set_value("77").run()
    assert not app.test.exception
    assert "a fault of its own" in app.problems[0]
    assert "ZeroDivision" not in app.markup


def test_a_bad_upload_is_named_as_its_owner_knows_it_and_changes_nothing(app, tmp_path):
    before, kept = app.plan.scenario, set(app.plan.folder.iterdir())
    app.go("measurements")
    for files, message in (
        ({"notes.txt": "hello"}, "notes.txt: not a benchmark result"),
        ({"c1.json": sweep()["c1.json"][:-40]}, "c1.json, line 1: the JSON is broken"),
        ({"a.txt": "hello", "b.txt": "there"}, "the upload: holds no benchmark results"),
        ({"empty.csv": b""}, "empty.csv: is empty"),
        ({"runs.zip": b"PK not really"}, "runs.zip: is damaged"),
        ({"runs.zip": zipped({"../../out.csv": "x"})}, "leads outside its folder"),
        ({"a.toml": "[[candidate]]\nnam = 1"}, "a.toml: candidate 1: nam is not a known key"),
        ({"a.toml": SCENARIO.format(tmp_path / "gpu.csv")}, "outside the files that were provided"),
        ({"a.toml": SCENARIO.format("../../../../gpu.csv")}, "outside the files that were provided"),
        ({"log.csv": "timestamp,input_tokens,output_tokens\n0,5,5\n1,5,5\n"}, "is a traffic log"),
        ({"images.csv": "concurrency,requests_per_s,e2e_mean_ms\n1,50,20\n"}, "cannot be ranked together"),
    ):
        (problem,) = app.upload(files).problems
        assert message in problem
        assert str(app.plan.folder.parent) not in problem
    assert (app.plan.scenario, set(app.plan.folder.iterdir())) == (before, kept)


def test_the_scenario_as_text_cannot_name_a_file_of_the_server(app, tmp_path):
    app.go("export").draft(app.plan.revision.toml, SCENARIO.format(tmp_path / "gpu.csv"))
    assert "outside the files that were provided" in app.click("Apply").problems[0]


def test_a_scenario_finds_by_name_the_files_that_came_with_it(app):
    app.go("measurements").upload({"a.toml": SCENARIO.format("../runs/x.csv"), "x.csv": table("x", 20, 0.5, 32)})
    assert [curve.name for curve in app.plan.study.curves] == ["mine"]


def test_names_stay_text(start):
    name = "<img src=x onerror=alert(1)> **b** ![i](x.png) :red[r]"
    app = start(candidate(name, rent={"hourly": 1}), name=name, currency=name)
    for page in ("compare", "measurements", "week", "diagnose", "export"):
        app.go(page)
        assert "<img" not in app.markup
        assert name in app.text
        read_as_markdown = [each.label for each in (*app.test.text_input, *app.test.tabs, *app.test.button)]
        read_as_markdown += [each.value for each in (*app.test.markdown, *app.test.caption)]
        assert not any(mark in text for text in read_as_markdown for mark in ("<img", "**", "![", ":red["))


def test_a_blank_line_in_a_name_does_not_let_markdown_into_the_verdict(start):
    verdict = start(candidate("a\n\n# b", rent={"hourly": 1})).test.markdown[0].value
    assert "# b meets the targets" in verdict
    assert "\n" not in verdict


def test_a_currency_keeps_its_sign_in_a_label_and_makes_no_link():
    assert [as_unit(each) for each in ("€", "US$", "_www.a.example_")] == ["€", r"US\$", " www a example "]


def test_one_visitor_never_sees_anothers_files(start):
    first, second = start(), start()
    first.go("measurements").upload({"private.csv": table("private", 20, 0.5, 32)}).type("Price of gpu", "9")
    assert "private" not in second.run().text
    assert second.box("Price of gpu") == "2"
    (theirs,) = first.plan.scenario.named("private").measurements
    assert "outside" in second.go("measurements").upload({"a.toml": SCENARIO.format(theirs)}).problems[0]


def test_a_clone_has_the_settings_of_the_command():
    def flat(tables, prefix=""):
        for key, value in tables.items():
            yield from flat(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]

    assert dict(flat(tomllib.loads((ROOT / ".streamlit" / "config.toml").read_text()))) == SETTINGS
    assert (SETTINGS["server.address"], SETTINGS["browser.gatherUsageStats"]) == ("127.0.0.1", False)


def test_a_name_that_reads_like_a_key_of_another_candidate_keeps_its_own_price(start):
    app = start(candidate("gpu", rent={"hourly": 2}), candidate("gpu.rent", rent={"hourly": 3}))
    app.type("Price of gpu", "4")
    assert [each.rent.hourly for each in app.run().plan.scenario.candidates] == [4, 3]
    app.type("Price of gpu", "").type("Price of gpu.rent", "5")
    assert [each.rent and each.rent.hourly for each in app.run().plan.scenario.candidates] == [None, 5]
    assert not app.problems
