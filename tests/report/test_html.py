"""The page, as Chromium shows it."""

import pytest

from tco.analyses.breakeven import break_even
from tco.analyses.diagnosis import diagnose
from tco.analyses.sensitivity import sensitivity
from tco.analyses.years import plan_years
from tco.report.assumptions import assumption_text
from tco.report.html import html_report
from tco.report.sentences import sentence
from tco.report.verdict import qualifier_texts, verdict_text, why_lost_texts
from tests.comparison.made_up import candidate, table
from tests.report import awkward

LABELS_CUT_OFF = """() => [...document.querySelectorAll('svg text')].filter(text => {
    const box = text.getBoundingClientRect(), frame = text.closest('svg').getBoundingClientRect();
    return box.width && (box.left < frame.left - 1 || box.right > frame.right + 1
        || box.top < frame.top - 1 || box.bottom > frame.bottom + 1);
}).map(text => text.textContent)"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    comparison = awkward.comparison()
    simple = awkward.compared(
        candidate(awkward.FORMULA, rent={"hourly": 2}), {"name": "api", "api": {"input_per_m": 2, "output_per_m": 9}}
    )
    html = html_report(
        comparison,
        breakeven=break_even(awkward.PLANNER, simple, low=1e4, high=3e6),
        diagnoses=diagnose(comparison),
        sensitivity=sensitivity(awkward.PLANNER, simple),
        years=plan_years(awkward.PLANNER, comparison),
        command="tco compare '</pre><script>'",
    )
    path = tmp_path_factory.mktemp("page") / "report.html"
    path.write_text(html, encoding="utf-8")
    return path


@pytest.fixture
def page(browser, report):
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto(report.as_uri())
        yield page


def titles(page):
    return [title.split(":")[0].split(" (")[0] for title in page.locator("svg .role-title-text").all_text_contents()]


def test_it_asks_for_nothing_but_itself(page, report):
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.reload(wait_until="networkidle")
    assert (requests, complaints) == ([report.as_uri()], [])


def test_names_stay_text_in_the_page_and_in_its_charts(page):
    assert page.locator("script, img, a, iframe").count() == 0
    assert page.locator("h1").text_content() == awkward.TITLE.replace("\x1b", "\\x1b")
    cells = page.locator(".ranking tbody th").all_inner_texts()
    labels = page.locator("#costs svg .role-axis-label text").all_text_contents()
    assert {cell.split("\n")[0] for cell in cells} == set(awkward.NAMES)
    assert {name.replace(" ", "") for name in awkward.NAMES} <= {label.replace(" ", "") for label in labels}  # Folded.


def test_it_has_the_verdict_the_reasons_and_every_chart(page):
    comparison, text = awkward.comparison(), page.locator("body").text_content()
    sentences = [
        verdict_text(comparison),
        *qualifier_texts(comparison),
        *(assumption_text(each) for each in comparison.assumptions),
    ]
    sentences += [*why_lost_texts(comparison).values(), *map(sentence, comparison.all_notices)]
    assert [each for each in sentences if each not in text] == []
    assert set(titles(page)) >= {
        *("Real cost with its range, beside cost at peak", "The monthly bill", "From cost at peak to real cost"),
        *("Load", "Replicas running, spares included", "TTFT, 95th percentile", "Power, with PUE"),
        *("Break-even over volume", "What moves the cost of =1+1", "Cash paid so far", "TPOT against throughput"),
    }
    assert len(titles(page)) == page.locator("figure").count()  # Vega draws a blank where it fails.


def test_the_decision_comes_first_and_flat_charts_last(page):
    assert page.locator("#decision #verdict, #decision .ranking, #decision #plan").count() == 3
    assert page.locator("#decision figure").count() == 0
    flat = titles(page.locator("#appendix"))
    assert ("Replicas running, spares included" in flat, "Cash paid so far" in flat) == (True, False)


def test_nothing_is_cut_off_on_an_a4_sheet(page):
    page.emulate_media(media="print")
    page.set_viewport_size({"width": round(182 / 25.4 * 96), "height": 1000})
    assert page.evaluate(LABELS_CUT_OFF) == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_chart_text_turns_light_on_a_dark_screen_but_not_on_paper(page):
    def brightness():
        fill = page.locator("svg text").first.evaluate("text => getComputedStyle(text).fill")
        return int(fill.removeprefix("rgb(").split(",")[0])

    page.emulate_media(color_scheme="dark")
    assert brightness() > 200
    page.emulate_media(media="print")
    assert brightness() < 60


def test_a_job_has_no_week_and_no_slo_line():
    html = html_report(
        awkward.compared(candidate("gpu"), job={"requests": 9000, "deadline_hours": 1}, traffic={"rate_rps": None})
    )
    assert "TPOT against throughput" in html
    assert "Mon 00:00" not in html
    assert ">SLO<" not in html


def test_work_without_tokens_is_priced_and_drawn_by_the_request(tmp_path):
    (tmp_path / "images.csv").write_text("concurrency,requests_per_s,e2e_mean_ms\n1,50,20\n4,160,25\n16,320,50\n")
    images = candidate("images", str(tmp_path / "images"), rent={"hourly": 1})
    html = html_report(awkward.compared(images, traffic={"input_tokens": None, "output_tokens": None}))
    assert "USD per thousand useful requests" in html
    assert "Requests a second, one replica" in html
    assert "million useful tokens" not in html


def test_a_poor_fit_is_shown_point_by_point(tmp_path):
    rows = table("odd", 20, 0.5, 32).splitlines()
    rows[3] = "odd,32,16,200,50,160,56,100"
    (tmp_path / "odd.csv").write_text("\n".join(rows))
    html = html_report(awkward.compared(candidate("odd", str(tmp_path / "odd"))))
    assert "TPOT against throughput: odd" in html.partition("<h3>Poor fits</h3>")[2]


def test_a_provisional_verdict_is_not_shown_as_settled():
    rented, owned = candidate("rented", rent={"hourly": 2}), candidate("owned", own={"price": 9000})
    assert 'class="verdict settled"' in html_report(awkward.compared(rented))
    assert 'class="verdict"' in html_report(awkward.compared(rented, owned))
