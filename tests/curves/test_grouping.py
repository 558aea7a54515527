"""Folders as the tools left them: which files make one curve, which are skipped, and what `tco.toml` adds."""

import pytest

from tco.curves.reading import read_curves
from tco.errors import InputError
from tco.report.sentences import sentence
from tests.conftest import ROOT
from tests.curves.readers.samples import block, codes, inferencex, only_curve, save, sglang, summary, vllm, vllm_log

LOADS = (1, 4, 16)
TABLE = "concurrency,input_tokens,output_tokens,output_tokens_per_s\n1,500,100,90\n"


def sweep(folder, pattern="c{load}.json", **changes):
    for index, load in enumerate(LOADS):
        save(folder / pattern.format(load=load, index=index), vllm(load, **changes))
    return folder


def sizes(*paths, **options):
    return {curve.name: len(curve.points) for curve in read_curves(paths, **options).curves}


@pytest.mark.parametrize(
    "pattern",
    [
        "vllm-infqps-concurrency{load}-small-20260301-12000{index}.json",
        "c{load}/result.json",
        "{load}.json",
        "isl500_osl100_bs{load}.json",
        "2026-03-01_12-00-0{index}/bench.json",
        "point{index}.json",
    ],
)
def test_the_files_of_a_sweep_are_one_curve_in_order_of_load(tmp_path, pattern):
    curve = only_curve(sweep(tmp_path / "l4", pattern))
    assert (curve.name, tuple(point.concurrency for point in curve.points)) == ("l4", LOADS)


@pytest.mark.parametrize("pattern", ["{}_c{{load}}.json", "{}/c{{load}}/result.json", "c{{load}}/{}.json"])
@pytest.mark.parametrize("names", [("h100", "l4"), ("tp1", "tp4"), ("eager", "graph")])
def test_set_ups_that_differ_only_by_their_paths_stay_apart(tmp_path, pattern, names):
    for slowdown, name in enumerate(names, start=1):
        sweep(tmp_path, pattern.format(name), slowdown=slowdown)
    assert sizes(tmp_path) == dict.fromkeys(names, 3)


@pytest.mark.parametrize("change", [{"model_id": "org/large"}, {"backend": "tgi"}, {"gpu": "l4"}, {"tp": "2"}])
def test_models_servers_and_hardware_in_one_file_stay_apart(tmp_path, change):
    assert list(sizes(save(tmp_path / "r.json", vllm(1), vllm(4), vllm(16, **change))).values()) == [2, 1]


def test_single_runs_on_different_hardware_are_not_a_sweep(tmp_path):
    for name, load in zip(("a100", "h100", "l4"), LOADS, strict=True):
        save(tmp_path / f"{name}.json", vllm(load))
    assert sizes(tmp_path) == {"a100": 1, "h100": 1, "l4": 1}


def test_files_that_name_no_model_join_only_when_three_have_the_same_lengths(tmp_path):
    paths = [save(tmp_path / f"{'xyz'[i]}.json", sglang(load, server_info=None)) for i, load in enumerate(LOADS)]
    assert sizes(*paths[:2]) == {"x": 1, "y": 1}
    assert "files_joined" in codes(only_curve(*paths))


def test_repeats_that_disagree_are_flagged(tmp_path):
    assert "repeats_disagree" in codes(only_curve(save(tmp_path / "r.json", vllm(), vllm(slowdown=2))))
    assert not codes(only_curve(save(tmp_path / "r.json", vllm(), vllm(slowdown=1.05))))


def test_a_run_in_several_formats_counts_once_and_keeps_what_each_knows(tmp_path):
    sweep(tmp_path)
    save(tmp_path / "c4 (1).json", vllm(4))
    save(tmp_path / "terminal.log", *map(vllm_log, LOADS))
    save(tmp_path / "agg.json", [inferencex(load) for load in LOADS])
    reading = read_curves([tmp_path, tmp_path / "c1.json"])
    assert [(curve.format, curve.hardware, len(curve.points)) for curve in reading.curves] == [("vllm-json", "h200", 3)]
    assert codes(reading) == {"duplicate_runs"}


def test_unrelated_files_are_skipped_and_listed(tmp_path):
    unrelated = {
        "notes.txt": "Ran on Monday",
        "empty.log": "",
        "weights.bin": "\0\1\2\0\0\0",
        "meta.json": {"model": "small"},
        "pytorch.json": [{"extra_info": vllm()}],
        "wrapped.json": {"runs": [sglang()]},
        "parse.py": f'EXAMPLE = """\n{vllm_log()}"""',
        "digest.csv": "concurrency,output_tokens_per_s,ttft_p99_ms\n1,90,200",
        ".DS_Store": "x",
    }
    for name, content in unrelated.items():
        save(tmp_path / name, content)
    reading = read_curves([sweep(tmp_path)])
    listed = " ".join(sentence(notice) for notice in reading.notices if notice.code == "files_skipped")
    assert [len(curve.points) for curve in reading.curves] == [3]
    assert [name for name in unrelated if name not in listed] == []


def test_a_table_that_lacks_a_column_is_refused_among_other_tables(tmp_path):
    save(tmp_path / "good.csv", TABLE)
    save(tmp_path / "typo.csv", TABLE.replace("input_tokens", "inptu_tokens"))
    with pytest.raises(InputError, match=r"typo\.csv.*has no column input_tokens"):
        read_curves([tmp_path])


def test_a_result_that_is_cut_short_is_left_out_of_its_folder_loudly_unless_most_are(tmp_path):
    def cut(path):
        path.write_text(path.read_text()[:-200])

    cut(sweep(tmp_path) / "c16.json")
    reading = read_curves([tmp_path])
    assert ([len(curve.points) for curve in reading.curves], codes(reading)) == ([2], {"run_left_out"})
    assert "c16.json, line 1: the JSON is broken or cut short" in sentence(reading.notices[0])
    cut(tmp_path / "c4.json")
    with pytest.raises(InputError, match="cut short"):
        read_curves([tmp_path])


def test_a_folder_without_results_and_a_missing_file_are_refused(tmp_path):
    save(tmp_path / "notes.txt", "Ran on Monday")
    with pytest.raises(InputError, match=r"holds no benchmark results.*notes\.txt"):
        read_curves([tmp_path])
    with pytest.raises(InputError, match=r"gone\.json: does not exist"):
        read_curves([tmp_path / "gone.json"])


def test_links_are_followed_once_and_never_out_of_the_confined_folder(tmp_path):
    folder = sweep(tmp_path / "uploads" / "l4")
    (folder / "loop").symlink_to(folder)
    (folder / "h100").symlink_to(sweep(tmp_path / "private", slowdown=2))
    assert sizes(folder) == {"l4": 3, "h100": 3}
    assert sizes(folder, confine_to=folder.parent) == {"l4": 3}
    with pytest.raises(InputError, match="outside the folder"):
        read_curves([folder / "h100"], confine_to=folder.parent)


def test_the_nearest_statement_in_a_sidecar_wins(tmp_path):
    sweep(tmp_path / "l4")
    sweep(tmp_path / "h100", slowdown=0.5)
    save(tmp_path / "tco.toml", "quality = 0.7", "hourly_cost = 1", "[[files]]", 'match = "h100"', "hourly_cost = 4")
    save(tmp_path / "l4" / "tco.toml", 'name = "cheap"', "devices = 2", "quality = 0.6")
    for paths in ([tmp_path], sorted(tmp_path.iterdir())):
        facts = [(each.name, each.hourly_cost, each.quality, each.devices) for each in read_curves(paths).curves]
        assert facts == [("h100", 4, 0.7, None), ("cheap", 1, 0.6, 2)]


def test_a_named_entry_joins_files_that_would_stay_apart(tmp_path):
    for job, load in zip(("red", "green", "blue"), LOADS, strict=True):
        save(tmp_path / f"job-{job}/out.json", vllm(load))
    assert len(sizes(tmp_path)) == 3
    save(tmp_path / "tco.toml", "[[files]]", 'match = "job-*"', 'name = "l4"')
    assert sizes(tmp_path) == {"l4": 3}


def test_mistakes_in_a_sidecar_are_not_passed_over(tmp_path):
    save(sweep(tmp_path) / "tco.toml", "[[files]]", 'match = "h10*"', "hourly_cost = 4")
    assert codes(read_curves([tmp_path])) == {"sidecar_entry_unused"}
    save(tmp_path / "tco.toml", "hourly_cots = 4")
    with pytest.raises(InputError, match=r"tco\.toml.*hourly_cost"):
        read_curves([tmp_path])
    save(tmp_path / "tco.toml", "hourly_cost = -4")
    with pytest.raises(InputError, match=r"tco\.toml.*hourly_cost"):
        read_curves([tmp_path])


def test_the_sidecar_in_the_manual_works(tmp_path):
    page = (ROOT / "docs" / "formats.md").read_text(encoding="utf-8")
    save(tmp_path / "tco.toml", page.partition("```toml")[2].partition("```")[0])
    save(tmp_path / "old.log", *(block(summary(load, requests=320, slowdown=2)) for load in (1, 8, 32)))
    new, old = read_curves([sweep(tmp_path, "l4_c{load}.json")]).curves
    assert (new.name, new.hourly_cost, new.quality) == ("l4", 0.8, 0.78)
    assert [point.concurrency for point in old.points] == [1, 8, 32]


@pytest.mark.parametrize(
    "pattern",
    [
        "level_0{index}/out.json",
        "job-9f3ab{index}c/out.json",
        "vu{load}/out.json",
        "{load}c/out.json",
        "c{load}n80/out.json",
    ],
)
def test_a_folder_for_each_point_makes_one_curve_for_each_machine(tmp_path, pattern):
    sweep(tmp_path / "east", pattern)
    sweep(tmp_path / "west", pattern, slowdown=2)
    assert sizes(tmp_path) == {"east": 3, "west": 3}


def test_numbered_folders_stay_apart_when_they_name_hardware_or_repeat_a_load(tmp_path):
    for folder, load in {"a10": 1, "a30": 4, "a40": 16, "node1": 8, "node2": 8, "node3": 8}.items():
        save(tmp_path / folder / "out.json", vllm(load))
    assert list(sizes(tmp_path).values()) == [1] * 6


@pytest.mark.parametrize(("pattern", "point"), [("rate_{}.json", "_"), ("{}qps/out.json", "_"), ("r{}/out.json", "p")])
def test_a_rate_may_be_named_without_its_decimal_point(tmp_path, pattern, point):
    for rate in (0.5, 1.5, 2.0, 4.0):
        result = vllm(max_concurrency=None, request_rate=rate)
        save(tmp_path / "l4" / pattern.format(str(rate).replace(".", point)), result)
    assert sizes(tmp_path) == {"l4": 4}


@pytest.mark.parametrize("limit", ["max-model-len-", "max_num_batched_tokens_"])
def test_a_servers_limit_in_a_name_is_not_taken_for_a_length(tmp_path, limit):
    for value in (2048, 8192):
        sweep(tmp_path, f"{limit}{value}_c{{load}}.json", slowdown=1 + value / 1e5)
    assert list(sizes(tmp_path).values()) == [3, 3]


def test_a_table_that_repeats_the_runs_counts_once_unless_it_has_a_price(tmp_path):
    header = "concurrency,input_len,output_len,output_throughput,mean_ttft_ms"
    rows = ["{max_concurrency},500,100,{output_throughput:.2f},{mean_ttft_ms}".format(**vllm(load)) for load in LOADS]
    save(sweep(tmp_path / "l4") / "digest.csv", header, *rows)
    assert sizes(tmp_path) == {"l4": 3}
    assert "duplicate_runs" in codes(read_curves([tmp_path]))
    save(tmp_path / "l4/digest.csv", f"{header},hourly_cost", *(f"{row},0.8" for row in rows))
    assert sizes(tmp_path) == {"l4": 3, "digest": 3}


def test_a_run_that_failed_outright_is_left_out_of_its_sweep_by_name(tmp_path):
    save(sweep(tmp_path / "l4") / "c64.json", vllm(64, completed=0))
    for paths in ([tmp_path], sorted(tmp_path.glob("l4/*"))):
        reading = read_curves(paths)
        assert [len(curve.points) for curve in reading.curves] == [3]
        assert [each.code for each in reading.notices if "c64.json" in sentence(each)] == ["run_left_out"]


def test_a_figure_that_cannot_be_true_stops_its_folder_and_says_how_to_go_on(tmp_path):
    odd = save(sweep(tmp_path) / "c64.json", vllm(64, p99_ttft_ms=1))
    with pytest.raises(InputError, match=r"c64\.json.*in seconds.*move it out of"):
        read_curves([tmp_path])
    odd.unlink()
    assert sum(sizes(tmp_path).values()) == 3


def test_one_token_replies_have_no_tpot_even_if_the_tool_wrote_nan(tmp_path):
    save(tmp_path / "c8.json", vllm(total_output_tokens=80, output_throughput=5, mean_tpot_ms=float("nan")))
    assert only_curve(tmp_path).points[0].tpot_mean_ms is None
