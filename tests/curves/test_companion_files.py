"""A power log or a quality result, described on its own."""

import pytest

from tco.curves.companion_files import describe_companion
from tco.report.companion_files import companion_text
from tests.curves.readers.samples import save, vllm
from tests.curves.readers.test_mlperf import DETAIL, power_log
from tests.curves.test_power import METER
from tests.curves.test_quality import OLD


def test_a_meters_log_gives_its_mean_and_mlperfs_that_of_its_window(tmp_path):
    assert describe_companion(save(tmp_path / "meter", METER))["power_w"] == 130
    save(tmp_path / "mlperf_log_detail.txt", DETAIL)
    assert "5,000.0 W on average over the measured window" in companion_text(
        describe_companion(save(tmp_path / "a", power_log()))
    )


def test_each_score_is_listed_with_the_keys_that_pick_it(tmp_path):
    text = companion_text(describe_companion(save(tmp_path / "a", OLD)))
    assert 'task = "piqa", metric = "acc": 0.74, standard error 0.01' in text


@pytest.mark.parametrize(
    "content",
    [
        vllm(),
        "time,input_tokens,output_tokens\n0,10,10\n",
        "concurrency,requests_per_s,e2e_mean_ms,time,power_w\n1,10,100,2026-03-01,300\n",
        "",
    ],
)
def test_results_traces_and_tables_are_left_to_their_own_readers(tmp_path, content):
    assert describe_companion(save(tmp_path / "a", content)) is None
