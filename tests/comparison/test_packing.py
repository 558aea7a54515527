"""A bundle holds what a scenario reads, and reads the same elsewhere."""

import io
import zipfile
from dataclasses import replace

import pytest

from tco.comparison.bundle import zipped
from tco.comparison.planner import Planner
from tco.comparison.sources import Sources
from tco.comparison.study import resolve
from tco.scenario.changes import with_changes
from tco.scenario.roster import renamed, without
from tco.scenario.toml_file import load_scenario
from tests.comparison.made_up import candidate, scenario, table
from tests.curves.readers.samples import SECRET, save, sglang


def unpacked(original, folder):
    """The names in the bundle, after checking that it gives the same curves, scores and log."""
    archive = zipfile.ZipFile(io.BytesIO(zipped(original, Sources())))
    archive.extractall(folder)
    studies = [resolve(each, Sources()) for each in (original, load_scenario(folder / "scenario.toml"))]
    before, after = (
        (
            [replace(curve, format="", files=(), notices=()) for curve in study.curves],
            repr(study.workloads[0].demand.log),
        )
        for study in studies
    )
    assert before == after
    return sorted(name.rpartition("/")[2] for name in archive.namelist())


def test_a_tools_results_go_as_a_table_without_the_key_that_they_hold(tmp_path):
    save(tmp_path / "runs" / "h100.jsonl", *(sglang(load) for load in (1, 8, 32)))
    save(tmp_path / "runs" / "notes.txt", "not needed")
    names = unpacked(Planner().scenario_for([tmp_path / "runs"]), tmp_path / "out")
    assert names == ["measurements.csv", "scenario.toml"]
    assert not any(SECRET in path.read_text() for path in (tmp_path / "out").rglob("*.*"))


def test_namesakes_sidecars_and_a_trace_keep_their_places(tmp_path):
    save(tmp_path / "a" / "gpu.csv", table("gpu", 20, 0.5, 32))
    save(tmp_path / "b" / "gpu.csv", table("gpu", 30, 0.5, 32))
    save(tmp_path / "b" / "tco.toml", "hourly_cost = 3")
    trace = save(tmp_path / "log.csv", "timestamp,input_tokens,output_tokens", "0,5,5", "1,6,6", "3,7,7")
    both = scenario(tmp_path, candidate("a", "a/gpu"), candidate("b", "a/../b/gpu"))
    names = unpacked(with_changes(both, {"traffic.trace": trace}), tmp_path / "out")
    assert names == ["gpu.csv", "gpu.csv", "log.csv", "scenario.toml", "tco.toml"]


@pytest.mark.parametrize("results", ["mlperf/v41-h200-gptj-power", "inference-perf/kubecon-h100"])
def test_results_that_a_table_cannot_hold_go_as_they_are(shared, tmp_path, results):
    names = unpacked(Planner().scenario_for([shared / "data" / "formats" / results]), tmp_path)
    assert "measurements.csv" not in names


def test_what_refers_to_a_candidate_follows_its_name(tmp_path):
    before = scenario(
        tmp_path,
        *map(candidate, ("a", "a.1", "b")),
        {"name": "both", "hybrid": {"primary": "a", "overflow": "b"}},
        quality={"baseline": "a", "share_of_baseline": 0.9},
        ranges={"candidate.a.rent.hourly": [1, 2], "candidate.a.1.rent.hourly": [3, 4]},
    )
    after = without(renamed(before, "a", "z"), "a.1")
    assert (after.named("both").hybrid.pools, after.quality.baseline) == (("z", "b"), "z")
    assert after.ranges == {"candidate.z.rent.hourly": (1, 2)}


def test_a_range_stays_with_its_candidate_when_another_is_named_like_its_key(tmp_path):
    before = scenario(tmp_path, *map(candidate, ("gpu", "gpu.rent")), ranges={"candidate.gpu.rent.hourly": [1, 2]})
    assert without(before, "gpu.rent").ranges == before.ranges
    assert renamed(before, "gpu", "z").ranges == {"candidate.z.rent.hourly": (1, 2)}
