"""Made-up servers whose limits are known, and the worked cases of introductory articles on CPU and GPU inference."""

import json

import pytest
from pytest import approx
from typer.testing import CliRunner

from tco.analyses.diagnosis import diagnose
from tco.cli import app
from tco.comparison.planner import Planner
from tco.errors import InputError
from tco.report.diagnosis import diagnosis_entry
from tco.report.sentences import sentence
from tests.comparison.made_up import candidate, scenario, table

SEVEN_B = {"model": "made-up-7B", "precision": "fp16"}
RENT = {"rent": {"hourly": 2}}


def codes(diagnosis):
    return {notice.code for notice in diagnosis.notices}


@pytest.fixture
def diagnosed(tmp_path):
    def run(*servers, **tables):
        """A server is its name, its step in ms, the ms that each request adds, its places, and its keys."""
        candidates = []
        for name, step_ms, per_request_ms, max_batch, keys in servers:
            (tmp_path / f"{name}.csv").write_text(table(name, step_ms, per_request_ms, max_batch))
            candidates.append(candidate(name, name, **keys))
        comparison = Planner().compare(scenario(tmp_path, *candidates, **tables), "rough")
        return {each.name: each for each in diagnose(comparison)}

    return run


def gpu(name="gpu", **keys):
    return name, 20, 0.5, 32, RENT | keys


def phase(diagnosis, name):
    return next(point for point in diagnosis.roofline if point.phase == name)


def test_14_gb_has_a_floor_of_40_ms_at_350_gb_per_s_and_7_ms_at_2000(diagnosed):
    found = diagnosed(
        ("cpu", 60, 12, 16, SEVEN_B | {"device": "cpu", "facts": {"bandwidth_gb_per_s": 350}}),
        ("a100", 11.5, 0.1, 32, SEVEN_B | {"device": "gpu", "facts": {"bandwidth_gb_per_s": 2000}}),
        slo={},
    )
    cpu, a100 = found["cpu"], found["a100"]
    assert (cpu.specification.floor_ms, a100.specification.floor_ms) == approx((40, 7))
    assert phase(cpu, "decode").bandwidth_share == approx(40 / 72)
    assert phase(a100, "decode").bandwidth_share == approx(7 / 11.6)
    assert cpu.bound == a100.bound == "memory"
    assert not codes(cpu) | codes(a100)


@pytest.mark.parametrize(("floor_ms", "largest_useful", "found"), [(70, 8, {8}), (12, 256, {256, 512})])
def test_the_knee_is_where_throughput_stops_rising_with_the_batch(tmp_path, floor_ms, largest_useful, found):
    """The fit bends only at the ends of its stretches, and for the larger server the nearest is a batch of 323."""
    rows = ["concurrency,input_tokens,output_tokens,output_tokens_per_s,ttft_mean_ms,tpot_mean_ms"]
    for batch in (1, *(largest_useful * times // 4 for times in (1, 2, 4, 8, 16))):
        step_ms = floor_ms * max(1, batch / largest_useful)
        rows.append(f"{batch},16,200,{batch * 200 / (201 * step_ms) * 1000},{2 * step_ms},{step_ms}")
    (tmp_path / "gpu.csv").write_text("\n".join(rows))
    asked = scenario(tmp_path, candidate("gpu"), traffic={"input_tokens": 16, "output_tokens": 200}, slo={})
    assert diagnose(Planner().compare(asked, "rough"))[0].knee.batch in found


def test_a_prefill_is_compute_bound_where_its_decode_is_memory_bound(diagnosed):
    found = diagnosed(gpu(**SEVEN_B, facts={"bandwidth_gb_per_s": 1000, "tflops": 100}))["gpu"]
    prefill = phase(found, "prefill")
    assert prefill.compute_share == approx(2 * 7e9 * 200 / 0.041 / 100e12)
    assert (prefill.flop_per_byte, prefill.bound, phase(found, "decode").bound) == (approx(200), "compute", "memory")


def test_a_token_faster_than_the_weights_can_be_read_is_flagged_and_not_explained(diagnosed):
    found = diagnosed(gpu(**SEVEN_B, facts={"bandwidth_gb_per_s": 350}))["gpu"]
    assert "beats_physical_floor" in codes(found)
    assert found.bound is None
    assert diagnosis_entry(found)["try_first"].startswith("Check the measurement")


def test_a_measurement_that_beats_its_floor_is_not_offered_as_a_saving(diagnosed):
    small = gpu("small", hardware="L4", rent={"hourly": 1}, **SEVEN_B)  # 20 ms a step, under a floor of 47.
    large = diagnosed(gpu("large", hardware="L40S", **SEVEN_B), small)["large"]
    assert (large.remedies[0].candidate, large.remedies[0].saving) == ("small", None)
    assert "small" not in diagnosis_entry(large)["try_first"]


def test_a_path_five_times_slower_than_its_floor_looks_untuned(diagnosed):
    found = diagnosed(gpu(**SEVEN_B, hardware="H200"))["gpu"]
    assert (found.bound, codes(found)) == ("overhead", {"looks_untuned"})
    assert "CUDA graphs" in diagnosis_entry(found)["try_first"]


def test_a_slice_of_a_socket_is_not_called_untuned_for_missing_the_whole_sockets_bandwidth(diagnosed):
    found = diagnosed(gpu(model="x-1B", precision="fp16", hardware="Graviton4, 8 vCPU"))["gpu"]
    assert (found.bound, codes(found)) == (None, set())
    assert any("STREAM" in each["measurement"] for each in diagnosis_entry(found)["unknowns"])


def test_140_gb_of_weights_do_not_fit_on_one_h100_but_do_on_two(diagnosed):
    big = {"model": "x-70B", "precision": "bf16", "hardware": "H100"}
    found = diagnosed(gpu("one", **big), gpu("two", **big, devices=2))
    assert "does_not_fit" in codes(found["one"]) - codes(found["two"])


def test_with_no_facts_it_cannot_tell_and_names_what_would(diagnosed):
    found = diagnosed(gpu())["gpu"]
    assert found.bound is None
    assert "cannot tell" in diagnosis_entry(found)["verdict"]
    wanted = " ".join(each["measurement"] for each in diagnosis_entry(found)["unknowns"])
    assert all(key in wanted for key in ("parameters_b", "bandwidth_gb_per_s", "tflops", "host_cores"))


def test_the_tpot_limit_stops_the_batch_where_the_step_reaches_it(diagnosed):
    knee = diagnosed(gpu(), slo={"tpot_ms": 28})["gpu"].knee
    assert (knee.stopped_by, knee.slo_limit) == ("slo", "tpot_ms")
    assert 11 < knee.stopped_at_batch <= (28 - 20) / 0.5  # Under arrivals, steps that prefill take longer.


def test_under_a_loose_slo_the_places_stop_the_batch_before_the_knee(diagnosed):
    found = diagnosed(gpu())["gpu"]
    assert (found.knee.stopped_by, found.knee.stopped_at_batch, found.knee.batch) == ("max_batch", 32, None)
    assert diagnosis_entry(found)["try_first"].startswith("Raise max_batch")


def test_a_cache_stops_the_batch_at_the_requests_that_it_holds(diagnosed):
    one_gb_to_spare = {"weights_gb": 15, "memory_gb": 16, "kv_kb_per_token": 400}
    found = diagnosed(gpu(facts=one_gb_to_spare))["gpu"]
    assert (found.knee.stopped_by, found.knee.stopped_at_batch) == ("kv_cache", 1e6 / 400 / 250)
    assert "kv_cache_not_planned" in codes(found)


def test_a_device_that_speeds_up_with_host_cores_is_pipeline_bound_and_the_cores_are_priced(diagnosed):
    l4 = {"hardware": "L4"}
    found = diagnosed(
        ("starved", 60, 2, 32, l4 | {"host_cores": 2, "rent": {"hourly": 2}}),
        gpu("fed", **l4, host_cores=8, rent={"hourly": 2.03}),
        gpu("overfed", **l4, host_cores=32, rent={"hourly": 2.2}),
        slo={"ttft_ms": 2000, "tpot_ms": 200},
    )
    assert [found[name].pipeline.is_bound for name in ("starved", "fed", "overfed")] == [True, False, False]
    assert "few_host_cores" in codes(found["starved"]) - codes(found["fed"])
    starved, remedy = found["starved"], found["starved"].remedies[0]
    assert (starved.bound, remedy.kind, remedy.candidate) == ("pipeline", "host_cores", "fed")
    assert remedy.unit_cost == found["fed"].unit_cost
    assert remedy.saving == approx(1 - remedy.unit_cost.value / starved.unit_cost.value)
    assert starved.try_first is remedy


def test_cores_are_counted_for_each_gpu_and_not_for_a_cpu(diagnosed):
    found = diagnosed(gpu("eight", device="gpu", devices=8, host_cores=16), gpu("cpu", device="cpu", host_cores=2))
    assert (codes(found["eight"]), codes(found["cpu"])) == ({"few_host_cores"}, set())


def test_250_mb_take_10_ms_over_a_25_gb_per_s_link_and_a_queue_is_not_host_work(diagnosed):
    found = diagnosed(
        gpu("copying", facts={"stages_ms": {"tokenise": 2, "infer": 8}, "transfer_mb": 250, "link_gb_per_s": 25}),
        gpu("queueing", facts={"stages_ms": {"tokenise": 2, "queue": 500, "infer": 8}}),
    )
    copying, queueing = found["copying"].pipeline, found["queueing"].pipeline
    assert (copying.link_ms, copying.host_share, copying.is_bound) == (approx(10), approx(0.6), True)
    assert (queueing.host_share, queueing.is_bound) == (approx(0.2), False)
    assert "fewer bytes" in diagnosis_entry(found["copying"])["try_first"]


def test_stage_timings_are_read_from_a_table_and_a_bad_one_is_refused(tmp_path):
    def run(tokenise_ms):
        (tmp_path / "gpu.csv").write_text(table("gpu", 20, 0.5, 32, tokenise_ms=tokenise_ms, infer_ms=10))
        return diagnose(Planner().compare(scenario(tmp_path, candidate("gpu")), "rough"))[0]

    assert run(30).pipeline.host_share == 0.75
    with pytest.raises(InputError, match=r"gpu\.csv.*tokenise_ms"):
        run("slow")


@pytest.mark.parametrize(
    ("gate", "score", "obstacle"), [({"minimum": 0.7}, 0.75, None), ({"minimum": 0.7}, 0.6, "0.6"), ({}, 0.75, "gate")]
)
def test_a_lower_precision_is_a_saving_only_once_it_passes_the_gate(diagnosed, gate, score, obstacle):
    fp8 = ("fp8", 10, 0.25, 32, RENT | {"hardware": "L4", "precision": "fp8", "quality": score})
    found = diagnosed(gpu("bf16", hardware="L4", precision="bf16", quality=0.8), fp8, quality=gate)
    (remedy,) = (each for each in found["bf16"].remedies if each.candidate)
    assert remedy.kind == "precision"
    assert obstacle in sentence(remedy.obstacle) if obstacle else remedy.obstacle is None and remedy.saving > 0.3
    assert not any(each.candidate for each in found["fp8"].remedies)


def test_a_300m_model_at_half_a_request_a_second_idles_its_gpu_and_a_cpu_is_cheaper(diagnosed):
    small = {"model": "x-300M", "precision": "fp16"}
    found = diagnosed(
        ("gpu", 2, 0.02, 64, small | {"hardware": "A100 80GB", "rent": {"hourly": 2.5}}),
        ("cpu", 20, 0.5, 32, small | {"hardware": "some CPU", "device": "cpu", "rent": {"hourly": 1.5}}),
        traffic={"rate_rps": 0.5},
    )["gpu"]
    assert "mostly idle" in diagnosis_entry(found)["verdict"]
    assert (found.remedies[0].candidate, found.remedies[0].saving) == ("cpu", approx(1 - 1.5 / 2.5))


def test_the_command_takes_facts_and_a_device_table_and_keeps_names_as_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text(table("[red]a.b=c", 20, 0.5, 32, hardware="Acme Z1"))
    (tmp_path / "mine.toml").write_text('[[device_table]]\nname = "Z1"\nbandwidth_gb_per_s = 1000\n')

    def tco(*flags):
        return CliRunner().invoke(app, ["diagnose", "a.csv", "--requests-per-day", "1000", *flags])

    flags = ("--parameters-b", "[red]a.b=c=7", "--parameters-b", "1", "--precision", "fp16")
    (found,) = json.loads(tco(*flags, "--device-table", "mine.toml", "--json").stdout)["candidates"]
    assert (found["decode_floor_ms"], found["bound"]) == (approx(14), "memory")
    assert "[red]a.b=c" in tco().stdout
    for bad in (("--tflops", "-1"), ("--tflops", "nan"), ("--tflops", "9T"), ("--tflops", "b=1")):
        result = tco(*bad)
        assert result.exit_code == 2
        assert "--tflops" in result.stderr
