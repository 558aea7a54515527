"""What limits each candidate, and what to try before buying more of it."""

from dataclasses import replace

import streamlit as st

from tco.analyses.diagnosis import diagnose
from tco.app import controls, fields, parts, session
from tco.app.fields import Field
from tco.app.visit import Visit
from tco.report import charts
from tco.report.diagnosis import diagnosis_lists, first_remedy
from tco.report.diagnosis_explanation import verdict

_ACTIVE = "Active cannot be above Parameters."
_FACTS = tuple(
    replace(each, empty="as known")
    for each in (
        Field("facts.parameters_b", "Parameters, billions", "The model's size: 8 or 8B.", "billions", rule=_ACTIVE),
        Field("facts.active_parameters_b", "Active, billions", "In a mixture of experts.", "billions", rule=_ACTIVE),
        Field("precision", "Precision", "Such as bf16, fp8 or q4_0.", "text"),
        Field("facts.weights_gb", "Weights, GB", "As they lie in memory."),
        Field("facts.kv_kb_per_token", "KV a token, kB", "What one token of context takes."),
        Field("kv_cache_tokens", "KV cache, tokens", "As the server reports it at start-up."),
        Field("max_batch", "Largest batch", "The server's limit on running requests."),
        Field("hardware", "Hardware", "Looked up in the device table, such as L40S.", "text"),
        Field("devices", "Devices a replica", "How many the measured server used."),
        Field("facts.memory_gb", "Memory, GB", "Of one device."),
        Field("facts.bandwidth_gb_per_s", "Bandwidth, GB/s", "Of one device's memory."),
        Field("facts.tflops", "Compute, TFLOP/s", "Of one device, dense, at the model's precision."),
        Field("host_cores", "Host cores", "Those that the replica had."),
        Field("facts.transfer_mb", "Transfer, MB", "What one request moves over the host link, both ways."),
        Field("facts.link_gb_per_s", "Host link, GB/s", "Such as 32 for PCIe 4.0 x16."),
    )
)
_STAGES = tuple(
    Field(
        f"facts.stages_ms.{key}",
        f"{name} stage, ms",
        "The mean time that one request spends in it.",
        empty="not timed",
        clears=["facts.stages_ms"] * (key == "infer"),
        rule="Give the Inference stage too.",
    )
    for key, name in {
        "tokenise": "Tokenising",
        "transfer": "Transfer",
        "queue": "Queue",
        "infer": "Inference",
        "post_process": "Post-processing",
    }.items()
)


def show(visit: Visit) -> None:
    parts.title("Diagnose", "The cheapest fix is often not another processor.")
    if not (names := [curve.name for curve in visit.plan.study.curves]):
        parts.note("A hosted API has no measurements to diagnose.")
        return
    with st.columns(3)[0]:
        name = controls.pick(visit, "diagnosis", "Candidate", names)
    with st.expander("Facts about the model, the device and the stages"):
        fields.row(visit, (*_FACTS, *_STAGES), f"candidate.{name}.")
    comparison = session.comparison(visit)
    found = session.answer(visit, "diagnosis", lambda: diagnose(comparison), "The diagnosis")
    if (diagnosis := next((each for each in found if each.name == name), None)) is None:
        parts.note(f"{name} is in no ranking, so it is not diagnosed.")
        return
    parts.answer(verdict(diagnosis), [first_remedy(diagnosis)], is_settled=diagnosis.bound is not None)
    roofline = charts.roofline_chart(diagnosis)
    if roofline is None:
        parts.note("A roofline needs the model's size and the device's bandwidth. Give them under Facts, above.")
    parts.chart(
        roofline,
        "A step on the slope waits for memory, one on the flat for arithmetic, and one far below both for something "
        "else.",
    )
    parts.warnings(diagnosis.notices)
    for title, items in diagnosis_lists(diagnosis, "app").items():
        parts.bullets(items, title)
