"""Portfolio: the hardware for each of many models that makes the total lowest, within limits."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

from tco.analyses.portfolio import findings, sharing
from tco.analyses.portfolio.layout import counted_as
from tco.analyses.portfolio.options import options_of
from tco.analyses.portfolio.program import cheapest_layout
from tco.analyses.portfolio.results import Limits, Model, Option, Portfolio
from tco.comparison import gate
from tco.comparison.planner import Planner
from tco.comparison.results import Comparison
from tco.comparison.study import naming, resolve
from tco.curves.model import Device
from tco.errors import InputError
from tco.finding import Finding
from tco.scenario.model import Scenario
from tco.sizing.task import Method

__all__ = ["compare_models", "place"]


def compare_models(
    planner: Planner, scenarios: Sequence[tuple[Path, Scenario]], method: Method = "sampled"
) -> tuple[Model, ...]:
    """Each scenario is one model, named by its `name` or, where that is missing or repeated, by its file."""
    first_source, first = scenarios[0]
    for source, scenario in scenarios:
        if scenario.currency != first.currency:
            raise InputError(
                f"{source}: its currency is {scenario.currency}, but {first_source}'s is {first.currency}. Nothing is "
                "converted: give every price in one currency."
            )
        with naming(source):
            gate.bar_of(resolve(scenario, planner.sources))
    names = [each.name if "name" in each.model_fields_set else source.stem for source, each in scenarios]
    comparisons = planner.compare_many([scenario for _, scenario in scenarios], method)
    return tuple(
        Model(name=name if names.count(name) == 1 else str(source), source=source, comparison=_of_one(source, compared))
        for name, (source, _), compared in zip(names, scenarios, comparisons, strict=True)
    )


def place(models: Sequence[Model], limits: Limits, share: bool = True) -> Portfolio:
    by_model = {model: options for model in models if (options := options_of(model))}
    options = [option for each in by_model.values() for option in each]
    unplaced = tuple(model for model in models if model not in by_model)
    currency = models[0].comparison.scenario.currency
    _check_limits(limits, options)
    on_gpus = {model: [option for option in each if _is_on_gpus(option)] for model, each in by_model.items()}
    gpu_choices = [on_gpus[model] or each for model, each in by_model.items()] if any(on_gpus.values()) else []

    layout = cheapest_layout(options, limits, share) if options else None
    all_gpu = cheapest_layout([each for row in gpu_choices for each in row], Limits(), share) if gpu_choices else None
    if layout and all_gpu and limits == Limits() and all_gpu.total.value < layout.total.value:
        layout = replace(all_gpu, gap=layout.gap)  # The narrower search found what the wider one missed.
    if layout:
        verdict = findings.verdict(layout, all_gpu, len(unplaced), currency)
    elif options:
        verdict = findings.why_infeasible(cheapest_layout(options, Limits(), share), limits, currency)
    else:
        verdict = Finding("portfolio_has_no_option")
    layouts = [each for each in (layout, all_gpu) if each]
    assumptions = [sharing.ASSUMPTION] if any(each.shared for each in layouts) else []
    if all_gpu and (without := [model.name for model, each in on_gpus.items() if not each]):
        assumptions.append(Finding("all_gpu_uses_other_hardware", models=tuple(without)))
    return Portfolio(
        currency=currency,
        models=tuple(models),
        options=tuple(options),
        limits=limits,
        layout=layout,
        all_gpu=all_gpu,
        all_gpu_apart=_apart(gpu_choices) if gpu_choices else None,
        apart=_apart(list(by_model.values())),
        unplaced=unplaced,
        verdict=verdict,
        assumptions=(*assumptions, *findings.caveats(layouts)),
        notices=(*findings.doubts(options, layouts, limits, share), *findings.inherited(models, layout)),
    )


def _of_one(source: Path, comparison: Comparison) -> Comparison:
    if len(comparison.rankings) > 1:
        models = ", ".join(str(ranking.model) for ranking in comparison.rankings)
        raise InputError(
            f"{source}: its candidates run different models ({models}), so the cheapest is not the best. Add a "
            "[quality] gate, or keep one model."
        )
    return comparison


def _is_on_gpus(option: Option) -> bool:
    return all(pool.curve for pool in option.result.pools) and all(each.kind == "gpu" for each in option.devices)


def _apart(choices: Sequence[Sequence[Option]]) -> float:
    return math.fsum(min(each.result.bill.total for each in row if each.result.bill) for row in choices)


def _check_limits(limits: Limits, options: Sequence[Option]) -> None:
    """A limit that silently counted nothing would pass a placement that breaks it."""
    devices = [each for option in options for each in option.devices]
    for kind, _ in limits.devices if options else ():
        is_class = kind.lower() in get_args(Device)
        if not is_class and not counted_as(kind, devices):
            known = ", ".join(dict.fromkeys([*get_args(Device), *(each.hardware for each in devices)]))
            raise InputError(f"--max-devices {kind}: no passing candidate has such a device. Use words from: {known}.")
        for option in options if is_class else ():
            if any(each.kind is None for each in option.devices):
                raise InputError(
                    f"{option.model.source}: --max-devices {kind} cannot count candidate {option.result.name!r}. Give "
                    'it device = "cpu", "gpu", "tpu" or "npu".'
                )
    for option in options if limits.power_kw is not None else ():
        if any(pool.candidate.own and not pool.power for pool in option.result.pools):
            raise InputError(
                f"{option.model.source}: --max-kw cannot count candidate {option.result.name!r}. Give it "
                "power = { idle_w = ..., loaded_w = ... }."
            )
