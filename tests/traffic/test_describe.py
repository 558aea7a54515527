import tomllib
from datetime import datetime, timedelta

import numpy as np
import pytest
from pytest import approx

from tco.report.traffic_description import traffic_toml
from tco.scenario.traffic import Bursts, Traffic
from tco.traffic.arrivals import Arrivals
from tco.traffic.demand import Demand
from tco.traffic.describe import describe_traffic
from tco.traffic.presets import weekly_profile
from tests.files.saving import save


def pasted(path):
    """The description as a scenario reads it."""
    text = traffic_toml(describe_traffic(path))
    assert max(map(len, text.splitlines())) <= 80
    return Traffic.model_validate(tomllib.loads(text)["traffic"])


def generated(tmp_path, **traffic):
    demand = Demand(Traffic(input_tokens={"mean": 1000, "p95": 3000}, output_tokens=50, **traffic), 0, 1)
    rows = (row for chunk in Arrivals(demand, 0).between(0, demand.period_s) for row in zip(*chunk[:3], strict=True))
    lines = "".join(f"{at_s:.4f},{prompt},{reply}\n" for at_s, prompt, reply in rows)
    return save(tmp_path / "trace.csv", "arrival_s,input_tokens,output_tokens\n" + lines)


@pytest.mark.parametrize("bursts", [Bursts(cv=1, sigma=0), Bursts(cv=2, sigma=0), Bursts(cv=1.2, sigma=0.5, tau_s=40)])
def test_the_settings_that_made_a_trace_are_recovered(tmp_path, bursts):
    traffic = pasted(generated(tmp_path, rate_rps=4, profile="flat", burstiness=bursts, duration_s=10_000))
    assert traffic.requests_per_day == approx(4 * 86_400, rel=0.03)
    assert traffic.burstiness.cv == approx(bursts.cv, rel=0.2)
    assert traffic.burstiness.sigma == approx(bursts.sigma, abs=0.1)
    assert Demand(traffic, 0, 1).mean_input_tokens == approx(1000, rel=0.04)
    assert (traffic.input_tokens.p95, traffic.output_tokens) == (approx(3000, rel=0.04), 50)


def test_a_daily_rhythm_goes_into_the_profile_and_not_into_the_bursts(tmp_path):
    day = (0.2,) * 12 + (1.8,) * 12
    traffic = pasted(generated(tmp_path, rate_rps=0.3, profile=day, burstiness="none", duration_s=86_400))
    assert traffic.profile == approx(day, abs=0.13)
    assert traffic.burstiness.sigma < 0.05


def test_a_dated_week_is_turned_to_start_on_monday(tmp_path):
    week, thursday_noon = weekly_profile("office"), datetime(2026, 3, 5, 12)
    lines = (f"{thursday_noon + timedelta(hours=hour)},{10 * week[(84 + hour) % 168]}\n" for hour in range(168))
    traffic = pasted(save(tmp_path / "week.csv", "time,rps\n" + "".join(lines)))
    assert (traffic.profile, traffic.requests_per_day) == (approx(week, abs=0.001), 864_000)


def test_a_day_and_a_half_is_not_biased_towards_the_half_seen_twice(tmp_path):
    lines = (f"{hour * 3600},{9 if hour % 24 < 12 else 1}\n" for hour in range(36))
    assert pasted(save(tmp_path / "days.csv", "t_s,rps\n" + "".join(lines))).requests_per_day == 5 * 86_400


@pytest.mark.parametrize(
    ("name", "requests", "rate_rps", "means", "sigma"),
    [
        ("AzureLLMInferenceTrace_conv.csv", 19_366, 5.53, (1155, 211), 0.25),
        ("AzureLLMInferenceTrace_code.csv", 8819, 2.57, (2048, 28), 1.53),
    ],
)
def test_real_traces_give_their_known_figures(shared, name, requests, rate_rps, means, sigma):
    description = describe_traffic(shared / "data" / "traces" / name)
    demand = Demand(description.traffic, 0, 1)
    assert (description.requests, demand.mean_rps) == (requests, approx(rate_rps, abs=0.01))
    assert (demand.mean_input_tokens, demand.mean_output_tokens) == approx(means, rel=0.03)
    assert demand.bursts.sigma == approx(sigma, rel=0.2)
    assert description.notices[-1].code == "short_trace"


def test_azures_real_week_gives_the_chat_profile(shared):
    traffic = pasted(shared / "data" / "traces" / "azure-2024-conv-hourly.csv")
    assert traffic.requests_per_day == approx(27_303_999 / 7, rel=0.01)
    weekdays = np.reshape(traffic.profile, (7, 24))[:5].mean(axis=0)
    assert weekdays == approx(weekly_profile("chat")[:24], abs=0.02)
