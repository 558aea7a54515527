"""What limits each candidate, and what to try before buying more of it."""

from dataclasses import replace

import streamlit as st

from tco.analyses.diagnosis import diagnose
from tco.app import fields, parts, session
from tco.app.fields import Field
from tco.app.visit import Visit
from tco.report import charts
from tco.report.diagnosis import diagnosis_lists, first_remedy
from tco.report.diagnosis_explanation import verdict

_FACTS = tuple(
    replace(each, empty="as read or looked up")
    for each in (
        Field("facts.parameters_b", "Parameters, billions", "The model's size."),
        Field("facts.active_parameters_b", "Active, billions", "Those that a token passes, in a mixture of experts."),
        Field("precision", "Precision", "Such as bf16, fp8 or q4_0.", "text"),
        Field("hardware", "Hardware", "Looked up in the device table, such as L40S.", "text"),
        Field("facts.memory_gb", "Memory, GB", "Of one device."),
        Field("facts.bandwidth_gb_per_s", "Bandwidth, GB/s", "Of one device's memory."),
        Field("facts.tflops", "Compute, TFLOP/s", "Of one device, dense, at the model's precision."),
        Field("host_cores", "Host cores", "Those that the replica had."),
    )
)


def show(visit: Visit) -> None:
    parts.title("Diagnose", "The cheapest fix is often not another processor.")
    comparison = session.comparison()
    with st.spinner("Sweeping each candidate's batch"):
        found = {each.name: each for each in visit.answer(comparison, "diagnosis", lambda: diagnose(comparison))}
    if not found:
        parts.note("A hosted API has no measurements to diagnose.")
        return
    with st.columns(3)[0]:
        diagnosis = found[fields.pick("Candidate", list(found), "diagnosis")]
    parts.answer(verdict(diagnosis), [first_remedy(diagnosis)], is_settled=diagnosis.bound is not None)
    roofline = charts.roofline_chart(diagnosis)
    if diagnosis.name in visit.study.curve_of:
        with st.expander("Facts about the model and the device"):
            fields.row(_FACTS, "facts", f"candidate.{diagnosis.name}.")
    if roofline is None:
        parts.note("A roofline needs the model's size and the device's bandwidth. Give them under Facts, above.")
    parts.chart(
        roofline,
        "A step on the slope waits for memory, one on the flat for arithmetic, and one far below both for something "
        "else.",
    )
    parts.warnings(diagnosis.notices)
    for title, items in diagnosis_lists(diagnosis).items():
        parts.bullets(items, title)


if __name__ == "__main__":
    show(session.current())
