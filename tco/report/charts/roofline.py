"""Measured steps under the device's two roofs: memory bandwidth on the left, arithmetic on the right."""

import altair as alt

from tco.analyses.diagnosis.results import Diagnosis
from tco.report.charts.style import INK, Chart, colour, finished, legend, log_scale, table, tooltips
from tco.report.sentences.diagnosis import PHASE_NAMES
from tco.report.wording import figure

_SHAPES = {"decode": "circle", "loaded": "square", "prefill": "triangle-up"}


def roofline_chart(diagnosis: Diagnosis) -> Chart | None:
    """None when the model's size, or both of the device's roofs, are unknown."""
    spec = diagnosis.specification
    placed = [(point, x, y) for point in diagnosis.roofline if (x := point.flop_per_byte) and (y := point.tflops)]
    if not placed or not (spec.tflops or spec.bandwidth_gb_per_s):
        return None

    def roof(flop_per_byte: float) -> float:
        by_memory = spec.bandwidth_gb_per_s and flop_per_byte * spec.bandwidth_gb_per_s / 1000
        return min(filter(None, (spec.tflops, by_memory)))

    bend = [spec.ridge_flop_per_byte] if spec.ridge_flop_per_byte else []
    across = [*(x for _, x, _ in placed), *bend]
    corners = [{"x": x, "y": roof(x)} for x in (min(across) / 3, *bend, max(across) * 3)]
    x_scale, x_axis = log_scale((corner["x"] for corner in corners), margin=1)
    y_scale, y_axis = log_scale([*(y for *_, y in placed), *(corner["y"] for corner in corners)], margin=1.8)
    names = [PHASE_NAMES[point.phase] for point, *_ in placed]
    shapes = alt.Scale(domain=names, range=[_SHAPES[point.phase] for point, *_ in placed])
    dots = table(
        {"x": x, "y": y, "name": name, "batch": figure(point.batch), "step": f"{figure(point.step_ms)} ms"}
        for name, (point, x, y) in zip(names, placed, strict=True)
    ).encode(
        x=alt.X("x:Q", scale=x_scale, axis=x_axis, title="FLOP for each byte read (log scale)"),
        y=alt.Y("y:Q", scale=y_scale, axis=y_axis, title="TFLOP/s (log scale)"),
        shape=alt.Shape("name:N", scale=shapes, legend=legend(names)),
        tooltip=tooltips(name="Phase", batch="Batch", step="Step"),
    )
    memory = f"memory roof {figure(spec.bandwidth_gb_per_s)} GB/s" if spec.bandwidth_gb_per_s else "memory roof unknown"
    compute = f"compute roof {figure(spec.tflops)} TFLOP/s" if spec.tflops else "compute roof unknown"
    label = table([{"label": f"Line: {memory}, {compute}"}]).encode(
        x=alt.value(0), y=alt.value(-9), text=alt.Text("label:N")
    )
    layers = [
        dots.mark_point(filled=True, size=110, opacity=1, color=colour(diagnosis.colour)),
        table(corners).mark_line(color=INK, strokeWidth=1.5, opacity=0.7).encode(x=alt.X("x:Q"), y=alt.Y("y:Q")),
        label.mark_text(align="left"),
    ]
    return finished(layers, f"Roofline: {diagnosis.name}", 200)
