"""Each page, on made-up servers. A month is 730 hours."""

import json

import pytest

from tco.app import edits
from tco.app.shell import PAGES
from tco.cache import Cache
from tco.sizing.task import SizingTask
from tests.app.driver import App, sweep
from tests.comparison.made_up import candidate, table

API = {"name": "api", "api": {"input_per_m": 1, "output_per_m": 2}}
LONG = {"a": 21, "b": 22, "c": 23}
POWER_LOG = "timestamp, index, power.draw [W]\n" + "".join(f"2026/01/05 10:00:0{s}.000, 0, 250 W\n" for s in range(9))
IMAGES = "concurrency,requests_per_s,e2e_mean_ms\n1,50,20\n4,160,25\n16,320,50\n"
TRACE = "timestamp,input_tokens,output_tokens\n" + "".join(f"{second / 2},200,50\n" for second in range(600))


@pytest.fixture
def simulated(app):
    planner = app.plan.planner
    planner._sizings = Cache(512)  # Without those of other tests.
    for method in ("rough", "sampled"):
        planner.compare(app.plan.scenario, method)
    return recorded(app)


def recorded(app):
    """The fits and sizings that are run from now on."""
    tasks = []
    app.plan.planner.mapper = lambda function, items: tasks.extend(items) or map(function, items)
    return tasks


def test_it_opens_on_a_choice_and_the_first_upload_keeps_what_the_user_made():
    app = App()
    assert "Bring your own results" in app.text
    assert "is the cheapest that meets the targets" in app.answer
    assert app.answer in app.test.markdown[0].value
    app.go("measurements").type("Requests a day", "5k").type("Title", "Mine").type("Lowest score", "60%")
    app.type("Price of a million input", "1").type("Price of a million output", "2").click("Add the API")
    before = app.plan.revision.toml
    assert "what you changed or added is kept" in app.upload(sweep()).text
    assert app.names == ["hosted-api", "small"]
    assert [app.box(label) for label in ("Requests a day", "TPOT", "Title", "Lowest")] == [
        "5,000",
        "100",
        "Mine",
        "0.6",
    ]
    assert app.click("Undo").plan.revision.toml == before


def test_a_model_of_the_catalog_brings_listed_prices_that_a_typed_one_replaces(app):
    assert "llama-3.1-8b" in app.go("start")._labelled("selectbox", "Model").options
    edits.add_model(app.plan, "llama-3.1-8b", None)
    name = next(
        each.name for each in app.plan.study.scenario.candidates if each.rent and each.rent.replicas_per_instance > 1
    )
    listed = app.plan.study.scenario.named(name)
    app.go("measurements").choose("Candidate", name, "selectbox").type("Extras", "5")
    assert (float(app.box("Rent,")), app.box("Source")) == (listed.rent.hourly, listed.price_source)
    rent = app.type("Rent,", "7").plan.study.scenario.named(name).rent
    assert (rent.hourly, rent.replicas_per_instance, app.box("Source")) == (7, listed.rent.replicas_per_instance, "")
    assert float(app.type("Rent,", "").box("Rent,")) == listed.rent.hourly


def test_an_assumed_volume_is_not_shown_as_if_it_had_been_typed(app):
    box = app.go("measurements").type("Requests a second", "").test.sidebar.text_input[0]
    assert (box.label, box.value, box.placeholder) == ("Requests a day", "", "1,000,000 is assumed")


def test_files_with_only_a_number_in_common_are_named_after_their_model(app):
    app.go("measurements").upload({f"11-{name}": text for name, text in sweep().items()})
    assert app.plan.scenario.candidates[-1].name == "small"


def test_an_upload_says_when_it_moves_the_lengths_and_the_rest_can_be_dropped_at_once(start):
    app = start(candidate("gpu"), traffic={"rate_rps": 2, "input_tokens": None}).go("measurements")
    app.upload({f"{name}.csv": table(name, step_ms, 0.5, 32, input_tokens=900) for name, step_ms in LONG.items()})
    assert "the lengths taken from the measurements have changed" in app.text
    assert app.click("Drop the others").problems == ["Choose at least one candidate to keep."]
    app.choose("Candidates to keep", ["gpu", "b"], "multiselect")
    assert app.click("Drop the others").names == ["gpu", "b"]


def test_a_home_made_table_is_mapped_in_drop_downs_and_can_be_mapped_again(app):
    rows = "".join(f"{users},{users * 50 / wait_s},{wait_s}\n" for users, wait_s in ((1, 1), (4, 1.25), (16, 2)))
    app.go("measurements").upload({"mine.csv": f"users,tok/s,zeit\n{rows}"})
    assert ("total_input_tokens, or a number under Prompt." in app.text, "--column" in app.text, app.names) == (
        True,
        False,
        ["gpu", "cpu"],
    )
    app.choose("Column tok/s", "output_tokens_per_s", "selectbox").choose("Column zeit", "e2e_mean_ms", "selectbox")
    assert "It needs input_tokens" in app.choose("Unit of zeit", "s", "selectbox").click("Read the table").problems[0]
    app.type("Prompt, tokens", "200").type("Reply, tokens", "50").click("Read the table")
    point = app.plan.study.curve_of["mine"].points[-1]
    assert (point.concurrency, point.output_tokens_per_s, point.e2e_mean_ms) == (16, 400, 2000)
    assert app.plan.revision.attached == {}
    app.go("measurements", "Columns").type("Prompt, tokens", "300").click("Read the table")
    assert (app.plan.study.curve_of["mine"].points[0].input_tokens, app.names) == (300, ["gpu", "cpu", "mine"])


def test_a_table_with_no_known_header_is_mapped_too(app):
    app.go("measurements").upload({"mine.csv": "a,b,c\n1,50,20\n4,160,25\n16,320,50\n"})
    assert (app.problems, "--column" in app.text) == ([], False)
    app.choose("Column a", "concurrency", "selectbox").choose("Column b", "requests_per_s", "selectbox")
    app.choose("Column c", "e2e_mean_ms", "selectbox").type("Prompt, tokens", "200").type("Reply, tokens", "50")
    assert app.click("Read the table").plan.study.curve_of["mine"].points[-1].requests_per_s == 320


def test_a_waiting_upload_that_can_no_longer_be_read_says_so_and_can_be_dropped(app):
    app.go("measurements").upload({"mine.csv": "a,b,c\n1,50,20\n4,160,25\n16,320,50\n"})
    (app.plan.attached(edits.UNMAPPED) / "mine.csv").unlink()
    assert "holds no benchmark results" in app.go("measurements").problems[0]
    assert (app.click("Drop the upload").plan.revision.attached, app.problems) == ({}, [])


def test_a_column_that_may_tell_set_ups_apart_is_asked_about(app):
    rows = ["1,50,20,200,50,a", "1,90,11,200,50,b", "4,160,25,200,50,c", "4,300,13,200,50,d"]
    header = "concurrency,requests_per_s,e2e_mean_ms,input_tokens,output_tokens,job"
    app.go("measurements").upload({"mine.csv": "\n".join([header, *rows])})
    assert "such rows differ in 'job'" in app.text
    app.choose("Column job", "repeat", "selectbox").click("Read the table")
    assert len(app.plan.study.curve_of["mine"].points) == 4


def test_what_a_tool_did_not_save_is_asked_for_in_a_box(app):
    totals = {"elapsed_time": 50.0, "num_requests": 1000, "total_num_tokens": 1_200_000}
    app.go("measurements").upload(
        {"out.json": json.dumps(totals | {"requests_per_second": 20, "tokens_per_second": 24e3})}
    )
    assert "saves only the sum of prompt and reply" in app.text
    assert "--column" not in app.text
    (problem,) = app.click("Read the results").problems
    assert problem.endswith("the sum of prompt and reply (1,200 tokens).")
    point = app.type("Reply, tokens", "200").click("Read the results").plan.study.curves[-1].points[0]
    assert (point.input_tokens, point.output_tokens_per_s, app.plan.revision.attached) == (1000, 4000, {})


def test_a_power_log_is_sent_to_its_own_box_which_reads_it(start):
    app = start(candidate("gpu", own={"price": 9000})).go("measurements")
    assert "Upload it for one candidate" in app.upload({"watts.csv": POWER_LOG}).problems[0]
    app.upload({"watts.csv": POWER_LOG}, "Or take the watts")
    assert "Read from watts.csv: 250 W under load" in app.text
    assert {point.power_w for point in app.plan.study.curves[0].points} == {250}
    assert app.click("Stop using the log").plan.study.curves[0].points[0].power_w is None


def test_a_price_changes_the_winner_without_simulating(simulated, app):
    assert app.answer.startswith("cpu is the cheapest")
    app.type("Price of gpu", "$0.05")
    assert app.answer.startswith("gpu is the cheapest")
    assert "$36.50 a month on 1 replica" in app.answer
    assert not simulated


def test_a_tighter_slo_simulates_again_and_says_why_the_loser_lost(app, simulated):
    app.type("TPOT", "50")
    assert {type(task) for task in simulated} == {SizingTask}
    assert app.answer.startswith("gpu is the only candidate")
    assert "cpu cannot meet the SLO at any size" in app.text


def test_compare_draws_the_bill_and_the_steps_only_when_asked(app):
    assert len(app.charts) == 1
    assert "TPOT p95" in app.go("compare", "Cost and latency").text
    assert "The monthly bill" in app.go("compare", "The bill").charts
    assert "gpu On demand 730 replica-hours 1.006 $734" in app.type("Price of gpu", "1.006").text
    assert "From cost at peak to real cost: cpu" in app.go("compare", "Peak to real cost").charts


def test_measurements_and_traffic_simulate_no_fleet_and_edits_survive_the_move(app, simulated):
    app.go("traffic", "Lengths").type("Reply mean", "60").type("Requests a second", "3")
    assert "TPOT against throughput: gpu" in app.go("measurements", "Curve").charts
    assert not simulated
    assert "259,200 requests a day of 200 tokens in and 60 out" in app.go("compare").text
    assert app.go("traffic", "Lengths").box("Reply mean") == "60"


def test_owning_and_renting_can_be_switched_without_losing_either(app):
    app.go("measurements").choose("Hardware", "Owned").type("Life", "2")
    assert app.problems == ["Life of gpu is not applied. Give the server's Price, or tick Already paid for."]
    app.type("Price of gpu", "1,200")  # In the sidebar.
    assert not app.problems
    assert "$50.00 a month" in app.go("compare").answer
    assert app.go("measurements").choose("Hardware", "Rented").box("Rent,") == "2"
    assert app.choose("Hardware", "Owned").box("Life") == "2"


def test_a_fleet_policy_and_a_quality_gate_are_applied(app):
    app.go("measurements").choose("Replicas", "Fixed")
    assert "Results are without Fixed for gpu" in app.text
    app.type("Replicas", "3").type("Spares", "1").type("Quality score", "0.9")
    app.choose("Candidate", "cpu", "selectbox").type("Quality score", "0.5").type("Lowest score", "0.8")
    assert "$5,840 a month" in app.go("compare").answer
    assert "fails quality" in app.text
    assert "has no quality score" in app.go("measurements").type("Quality score", "").go("compare").text
    assert "--quality" not in app.text


def test_candidates_are_renamed_copied_added_and_removed(app):
    app.go("measurements").type("Name", "big").click("Copy")
    app.type("Price of a million input", "1").type("Price of a million output", "2")
    app.click("Add the API").click("Add the hybrid").choose("Candidate", "cpu", "selectbox").click("Remove")
    assert app.problems == ["cpu is a pool of big+cpu. Remove that first."]
    app.choose("Candidate", "big-2", "selectbox").click("Remove")
    assert [each.name for each in app.plan.scenario.candidates] == ["big", "cpu", "hosted-api", "big+cpu"]


def test_a_profile_starts_from_a_preset_and_keeps_the_volume(start):
    app = start(traffic={"rate_rps": 0.01, "duration_s": None}).go("traffic").choose("Profile", "office")
    busy = app.text
    app.choose("Profile", "your own")
    assert len(app.plan.scenario.traffic.profile) == 168
    assert "864 requests a day" in busy
    assert "864 requests a day" in app.text
    assert app.choose("Bursts", "your own").box("Variation of gaps") == "1"


def test_a_trace_replaces_the_traffic_until_it_is_dropped_or_fitted(app):
    app.type("Requests a second", "1").go("traffic").upload({"log.csv": TRACE}, "A log")
    assert "172,800 requests a day" in app.text
    assert "short_trace" in app.text
    assert "replaced_by_trace" not in app.go("compare", "Audit").text
    app.go("traffic").type("Prompt cached", "20").type("Trace's volume", "-3")
    assert "86,400 requests a day" in app.click("Stop using it").text
    assert (app.box("Prompt cached"), app.box("Reply mean"), app.visit.unapplied) == ("20", "50", {})
    app.upload({"log.csv": TRACE}, "A log").type("Trace's volume", "9").upload({"log.csv": TRACE}, "A log")
    assert app.box("Trace's volume") == "1"
    app.type("Trace's volume", "2").click("Turn it into a profile")
    assert app.plan.scenario.traffic.requests_per_day == pytest.approx(2 * 172_800, rel=0.01)
    assert "short_trace" in app.text
    assert "short_trace" not in app.choose("Profile", "chat").text


def test_a_series_with_no_unit_waits_for_the_answer(app):
    series = "time,load\n" + "".join(f"2026-01-05 {hour:02}:00,{60 + hour % 2 * 60}\n" for hour in range(24))
    app.go("traffic").upload({"load.csv": series}, "A log")
    assert ("names no unit" in app.text, "--trace-unit" in app.text, app.plan.scenario.traffic.trace) == (
        True,
        False,
        None,
    )
    app.choose("Its figures are", "requests a minute", "selectbox").click("Read the log")
    assert "129,600 requests a day" in app.text
    assert app.plan.revision.attached == {}


def test_conversations_prefixes_and_a_cache_are_set_in_boxes(app):
    app.go("traffic").type("Prompt cached", "30").click("Make it conversations").type("Turns mean", "8")
    app.type("Shared prefixes", "3").type("Prefix length", "900")
    assert "so it cannot be longer" in app.problems[0]
    app.type("Prefix length", "100").type("Users", "40")
    assert "of prompt tokens repeat an earlier prompt" in app.text
    app.go("measurements").choose("Routing", "prefix", "selectbox").type("Host cache", "1M").type("Loads at", "9k")
    traffic, gpu = app.plan.scenario.traffic, app.plan.scenario.named("gpu")
    assert (traffic.cached_prompt_share, traffic.conversations.turns.mean, traffic.prefixes.count) == (0, 8, 3)
    assert (gpu.fleet.routing, gpu.host_cache.tokens, app.visit.unapplied) == ("prefix", 1_000_000, {})
    assert "Prompt tokens cached From host memory A user, a month" in app.go("compare").text


def test_workloads_are_added_edited_apart_renamed_and_removed(start):
    app = start(candidate("gpu", rent={"hourly": 2}), ranges={"traffic.rate_rps": [1, 3]}).go("traffic")
    app.click("Add a workload").type("Name", "search").type("TPOT", "60").type("Priority", "2").type("Reply mean", "20")
    app.click("Add a job").type("Deadline", "0.1")
    main, search, job = app.plan.scenario.workloads
    assert (main.slo.tpot_ms, main.traffic.output_tokens, app.problems) == (100, 50, [])
    assert (search.name, search.slo.tpot_ms, search.priority, search.traffic.output_tokens.mean) == (
        "search",
        60,
        2,
        20,
    )
    assert (job.job.deadline_hours, job.priority) == (0.1, 9)
    assert "Who pays for gpu" in app.type("Requests", "100").go("compare").text
    assert "The workloads on gpu, stacked" in app.go("week").charts
    app.go("traffic")
    assert list(app.plan.scenario.ranges) == ["workload.main.traffic.rate_rps"]
    assert app.click("Remove").click("Remove").type("TPOT", "70").plan.scenario.workloads[0].name == "search"
    assert (app.plan.value("slo.tpot_ms"), app.plan.scenario.ranges) == (70, {})


def test_a_longer_length_lifts_the_maximum(start):
    app = start(traffic={"input_tokens": {"p50": 100, "p99": 300, "max": 400}}).go("traffic")
    assert app.box("Prompt at most") == "400"
    assert (app.type("Prompt p99", "900").box("Prompt at most"), app.problems) == ("", [])


def test_emptying_the_only_limit_keeps_the_share_that_must_meet_it(start, tmp_path):
    (tmp_path / "images.csv").write_text(IMAGES)
    app = start(candidate("images", "images")).go("traffic").type("Met by", "99").type("Total", "")
    assert (app.box("Met by"), app.box("Total"), app.plan.stated("slo")) == ("99", "", {"attainment": 0.99})


def test_one_of_a_files_many_scores_is_picked_from_a_list(app):
    results = {f"task{number}": {"acc,none": number / 100} for number in range(20)}
    app.go("measurements").upload({"eval.json": json.dumps({"results": results})}, "Or take the score")
    assert "holds 20 scores, and none is used yet" in app.text
    app.choose("Score to use", "task17, acc: 0.17", "selectbox")
    assert "0.17 (as read)" in [box.placeholder for box in app.test.text_input]


def test_the_week_shows_load_replicas_latency_misses_and_power(start):
    owned = candidate("gpu", own={"price": 9000}, power={"idle_w": 100, "loaded_w": 300, "scope": "wall"})
    titles = " ".join(start(owned).go("week").charts)
    assert all(word in titles for word in ("Load", "Replicas", "TTFT", "TPOT", "missed", "Power"))


def test_a_message_names_a_setting_by_its_box(start):
    owned = candidate("gpu", own={"price": 9000}, power={"idle_w": 900, "loaded_w": 2000, "scope": "wall"})
    app = start(owned, site={"max_kw": 1})
    assert "the Power limit allows 1" in app.text
    assert "max_kw" not in app.text
    assert app.box("Power limit") == "1"


def test_what_if_answers_each_question(start):
    app = start(traffic={"rate_rps": 0.2})
    assert app.go("what_if", "Volume").answer.startswith("cpu is cheapest at the plan's own 17,300")
    tasks = recorded(app)
    assert app.type("Price of gpu", "2.01").answer.startswith("cpu is cheapest")
    assert "rough" not in {task.method for task in tasks}  # The sweep is reused.
    assert "gpu is cheapest" in app.go("what_if", "SLO").text
    assert app.go("what_if", "Sensitivity").charts
    assert "That holds from 0% to 50%" in app.choose("Growth to try", "0 to 50%", "selectbox").text
    assert (
        "cpu is cheapest both now and over the 24-month plan, at $1,752"
        in app.go("what_if", "Years").type("Years", "2").answer
    )


def test_a_pinned_result_shows_what_changed(app):
    app.go("what_if", "Pin").click("Pin this result").type("Price of gpu", "0.05")
    assert app.answer == "The recommendation has changed from cpu to gpu."
    assert "-97.5%" in app.text
    assert "candidate.gpu.rent.hourly: was 2, is 0.05" in app.text
    bundle = app.go("export").download("Bundle")
    assert "Pin the result" in app.go("measurements").upload({"plan.zip": bundle}).go("what_if", "Pin").text
    assert "has changed from cpu to gpu" in app.click("Undo").answer


def test_diagnose_draws_a_roofline_once_it_has_the_facts(start):
    app = start(candidate("gpu", precision="bf16")).go("diagnose")
    assert not app.charts
    assert "Give Parameters, or Weights." in app.text
    app.type("Parameters", "7B").type("Bandwidth", "800").type("Compute", "100")
    assert "oofline" in app.charts[0]
    assert "17.5 ms" in app.text  # 14 GB at 800 GB/s


def test_a_draft_of_the_text_survives_an_edit_in_a_box_and_both_are_applied(app):
    app.go("export").draft("hourly = 2\n", "hourly = 0.05\n").type("Price of cpu", "0.2")
    assert "hourly = 0.05" in app.test.text_area[0].value
    assert app.answer.startswith("cpu is the cheapest")
    assert app.click("Apply").answer.startswith("gpu is the cheapest")
    assert (app.box("Price of gpu"), app.box("Price of cpu"), app.plan.history.draft) == ("0.05", "0.2", None)


def test_the_downloads_hold_the_result_on_screen_and_no_path_of_the_server(start):
    app = start(candidate("gpu"), traffic={"rate_rps": 0.2}).go("measurements")
    app.upload(sweep() | {"notes.txt": "skipped, with a warning that names it"}).go("compare")
    assert "type one in the sidebar" in app.text
    assert "--price" not in app.text
    app.type("Price of small", "1")
    texts = [app.go("export").download(label).decode() for label in ("JSON", "Report", "Summary", "Table")]
    assert json.loads(texts[0])["verdict"] == app.answer
    assert all("730" in text and app.plan.id not in text and str(app.plan.home.parent) not in text for text in texts)
    elsewhere = start().go("measurements").upload({"plan.zip": app.download("Bundle")}).go("compare")
    assert elsewhere.answer == app.answer


KINDS = {
    "unpriced": lambda start: start(candidate("gpu"), traffic={"rate_rps": 0.2}),
    "failing": lambda start: start(candidate("gpu", rent={"hourly": 1}), slo={"tpot_ms": 1}),
    "api": lambda start: start(API),
    "hybrid": lambda start: start(
        candidate("gpu", rent={"hourly": 1}, pool_only=True),
        API | {"pool_only": True},
        {"name": "both", "hybrid": {"primary": "gpu", "overflow": "api"}},
    ),
    "tokenless": lambda start: start(candidate("images", "images", rent={"hourly": 1})),
    "job": lambda start: start(
        candidate("gpu", rent={"hourly": 1}), traffic={"rate_rps": None}, job={"requests": 1e4, "deadline_hours": 1}
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_page_shows_every_kind_of_candidate(start, tmp_path, kind):
    (tmp_path / "images.csv").write_text(IMAGES)
    app = KINDS[kind](start)
    tabs = {
        "compare": ["The bill", "Cost and latency", "Peak to real cost"],
        "traffic": ["Lengths"],
        "what_if": ["Years"],
    }
    for page in PAGES:
        for tab in tabs.get(page, [None]):
            assert not app.go(page, tab).problems
