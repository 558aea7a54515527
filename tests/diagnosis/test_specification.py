"""Sizes from names, and devices from the table."""

import csv

import pytest

from tco.analyses.diagnosis.specification import sizes_in, specify
from tco.catalog.devices import count_in, find_device, shipped_devices
from tco.catalog.precisions import bits_of
from tco.curves.model import Curve
from tco.scenario.facts import DeviceSpec, Facts


def spec(facts=(), **about):
    return specify(Curve(name="x", format="table", points=(), **about), Facts(**dict(facts)))


@pytest.mark.parametrize(
    ("hardware", "name"),
    [
        ("A10G (AWS g5)", "NVIDIA A10G"),
        ("NVIDIA A10", "NVIDIA A10"),
        ("NVIDIA H100 80GB HBM3", "NVIDIA H100 SXM"),
        ("H100 PCIe", "NVIDIA H100 PCIe"),
        ("8xH100", "NVIDIA H100 SXM"),
        ("NVIDIA A100-SXM4-40GB", "NVIDIA A100 40GB"),
        ("A100 80 GB PCIe", "NVIDIA A100 80GB PCIe"),
        ("L40S PCIe", "NVIDIA L40S"),
        ("Tesla T4", "NVIDIA T4"),
        ("Intel(R) Xeon(R) Platinum 8488C", "Intel Xeon Sapphire Rapids"),
        ("TPU v5e", "Google TPU v5e"),
        ("A100", "NVIDIA A100 of either size"),
        ("1 x A100_80GB_PCIe", "NVIDIA A100 80GB PCIe"),
        ("1 x NVIDIA H100 NVL (azure/Standard_NC40ads_H100_v5)", "NVIDIA H100 NVL"),
        ("GB200 NVL72", "NVIDIA GB200"),
        ("NVIDIA B300 SXM6 AC", "NVIDIA B300 SXM"),
        ("RTX PRO 6000", "NVIDIA RTX PRO 6000 Blackwell Server Edition"),
        ("NVIDIA RTX PRO 6000 Blackwell Workstation Edition", "NVIDIA RTX PRO 6000 Blackwell Workstation Edition"),
        ("Xeon 6, 64 vCPU (AWS c8i.16xlarge)", "Intel Xeon 6 Granite Rapids"),
        ("Intel Xeon 6973P-C, 32 vCPU", "Intel Xeon 6 Granite Rapids"),
        ("AMD EPYC-Turin, 32 vCPU", "AMD EPYC Turin"),
        ("Xeon Gold 6128, 6 cores", None),
        ("A100 3g.40gb", None),
        ("NVIDIA A10-12Q", None),
        ("1/2 L40S", None),
        ("L40", None),
        ("GH200", None),
        ("RTX 4090 Laptop", None),
        ("H100 MIG 1g.10gb", None),
    ],
)
def test_hardware_matches_its_own_row_and_never_a_lookalike(hardware, name):
    assert getattr(find_device(hardware), "name", None) == name


@pytest.mark.parametrize(
    ("hardware", "count"),
    [
        ("2 x Xeon Platinum 8592+", 2),
        ("8xH100", 8),
        ("L4 x4", 4),
        ("Graviton4, 32 vCPU (AWS c8g.8xlarge)", None),
        ("16 Xeon cores", None),
        ("L4 on PCIe x16", None),
        ("AMD MI300X OAM", None),
    ],
)
def test_a_count_of_devices_is_not_confused_with_an_instance_size(hardware, count):
    assert count_in(hardware) == count


def test_every_shipped_device_has_a_source_and_is_found_by_its_name():
    assert {row.kind for row in shipped_devices()} == {"cpu", "gpu", "tpu", "npu"}
    for row in shipped_devices():
        assert row.source
        assert find_device(row.name) == row


def test_a_users_row_goes_before_the_shipped_one():
    own = DeviceSpec(name="H100", bandwidth_gb_per_s=1)
    assert find_device("NVIDIA H100 SXM", [own]) == own


@pytest.mark.parametrize(
    ("model", "sizes"),
    [
        ("meta-llama/Llama-3.1-8B-Instruct", (8, 8)),
        ("SmolLM-135M.Q4_K_M", (0.135, 0.135)),
        ("qwen1_5-0_5b-chat-q4_k_m", (0.5, 0.5)),
        ("Qwen2.5-7B-Instruct-1M", (7, 7)),
        ("qwen3moe 30B.A3B Q8_0", (30, 3)),
        ("openai/gpt-oss-120b", (120, None)),
        ("Mixtral-8x7B", (None, None)),
        ("/runs/70b/phi-4-4bit", (None, None)),
    ],
)
def test_sizes_are_read_from_a_name_only_where_it_gives_them(model, sizes):
    assert sizes_in(model) == sizes


@pytest.mark.parametrize(
    ("precision", "bits"),
    [
        ("BF16", (16, 16)),
        ("float32", (32, 32)),
        ("fp8", (8, 8)),
        ("int8", (8, 8)),
        ("W4A16", (4, 16)),
        ("w8a8", (8, 8)),
        ("awq-int4", (4, 16)),
        ("NVFP4", (4, 4)),
        ("Q8_0", (8.5, 16)),
        ("Q4_K_M", (4.84, 16)),
        ("auto", None),
    ],
)
def test_a_precision_gives_the_bits_stored_and_the_bits_multiplied(precision, bits):
    assert bits_of(precision) == bits


def test_a_replica_of_eight_devices_has_eight_times_the_roofs():
    found = spec(model="x-70B", precision="fp8", hardware="8 x H200")
    assert (found.memory_gb, found.bandwidth_gb_per_s, found.tflops) == (8 * 141, 8 * 4800, 8 * 1979)


@pytest.mark.parametrize(
    ("hardware", "precision", "tflops"),
    [
        ("A100 80GB", "fp8", 312),
        ("A100 80GB", "int8", 624),
        ("A10", "fp8", 125),
        ("T4", "fp8", 65),
        ("TPU v6e", "fp8", 918),
        ("H100", "fp8", 1979),
        ("H100", "w8a8", 1979),
        ("H100", "nvfp4", 989),
        ("L40S", "fp4", 362),
        ("B200", "fp4", 9000),
        ("MI355X", "mxfp4", 10_100),
    ],
)
def test_only_a_format_that_the_device_has_units_for_raises_its_roof(hardware, precision, tflops):
    assert spec(model="x-8B", precision=precision, hardware=hardware).tflops == tflops


def test_every_device_of_the_corpus_is_in_the_table(shared):
    tables = (shared / "data" / "corpus").glob("*/*.csv")
    hardware = {next(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))["hardware"] for path in tables}
    assert len(hardware) > 30 and [each for each in hardware if not find_device(each)] == []


def test_a_mixture_of_experts_holds_all_its_weights_and_reads_the_active_ones():
    found = spec(model="x-30B-A3B", precision="bf16", hardware="H100")
    assert (found.weights_gb, found.active_weights_gb) == (60, pytest.approx(6))
    assert spec(model="x-moe-20b", precision="mxfp4", hardware="H100").floor_ms is None


def test_the_model_table_goes_before_a_name_and_what_is_stated_before_both():
    assert spec(model="google/gemma-2-2b-it", precision="bf16").weights_gb == 5.22
    assert spec(model="DeepSeek-R1", precision="fp8").active_weights_gb == pytest.approx(37)
    assert spec(model="DeepSeek-R1-Distill-Llama-8B", precision="fp8").weights_gb == 8
    assert spec({"parameters_b": 3}, model="gemma-2-2b", precision="bf16").weights_gb == 6


def test_an_unknown_precision_is_not_guessed():
    assert spec(model="x-7B", hardware="H100").floor_ms is None
    assert spec({"weights_gb": 6.7}, model="x-7B", hardware="H100").floor_ms == pytest.approx(2)
