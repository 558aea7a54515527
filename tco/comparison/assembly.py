"""From sizings to results, and from results to the comparison that every output draws on."""

from collections.abc import Mapping, Sequence

from tco.comparison import doubts, gate, shortlist, verdict
from tco.comparison.assumptions import assumptions
from tco.comparison.chargeback import charges
from tco.comparison.payback import paybacks
from tco.comparison.power import power_draw
from tco.comparison.ranking import rank
from tco.comparison.results import CandidateResult, Comparison, InputFile, PoolResult
from tco.comparison.study import DEFAULT_REQUESTS_PER_DAY, Study
from tco.comparison.tipping import tipping
from tco.comparison.waterfall import waterfall
from tco.comparison.what_ifs import WhatIfs
from tco.comparison.why_lost import why_lost
from tco.curves.audit import audit_across
from tco.finding import Finding
from tco.scenario.candidate import Candidate
from tco.sim.fit import Fit
from tco.sizing.task import Method, Sizing


def appraise(study: Study, candidate: Candidate, fits: Mapping[str, Fit], sizing: Sizing) -> CandidateResult:
    return CandidateResult(
        candidate=candidate,
        colour=study.ranked.index(candidate),
        currency=study.scenario.currency,
        has_tokens=study.has_tokens,
        has_prompts=study.has_prompts,
        quality_failure=gate.quality_failure(gate.bar_of(study), candidate, study.score_of),
        pools=tuple(_pool(study, each, fits.get(each.name)) for each in study.pools_of(candidate)),
        sizing=sizing,
    ).cheapest_of(sizing.options)


def _pool(study: Study, candidate: Candidate, fit: Fit | None) -> PoolResult:
    curve = study.curve_of.get(candidate.name)
    return PoolResult(
        candidate=candidate,
        site=study.scenario.site,
        curve=curve,
        fit=fit,
        score=study.score_of.get(candidate.name),
        power=power_draw(candidate, curve, fit) if curve and fit else None,
        repeated_share=_repeated_share(study),
    )


def _repeated_share(study: Study) -> float:
    demands = [each.demand for each in study.workloads]
    tokens = [each.requests_per_month * each.mean_input_tokens for each in demands]
    return sum(each.reusable_share * (part / sum(tokens)) for each, part in zip(demands, tokens, strict=True))


def comparison_of(
    study: Study,
    results: Mapping[str, CandidateResult],
    method: Method,
    what_ifs: WhatIfs,
    source: Sequence[InputFile],
) -> Comparison:
    """`source` is the scenario's file, if it has one."""
    scenario, workloads, candidates, bar = study.scenario, study.workloads, tuple(results.values()), gate.bar_of(study)
    rankings = {ranking: [results[name] for name in ranking.names] for ranking in rank(candidates, scenario)}
    tippings = {ranking: found for ranking, ranked in rankings.items() if (found := tipping(ranked, scenario))}
    waterfalls = {each.name: steps for each in candidates if (steps := waterfall(each, workloads))}
    charged = {each.name: charges(each, workloads, what_ifs.alone.get(each.name, ())) for each in candidates}
    qualifiers, losses = list[Finding](), dict[str, Finding]()
    notices = [
        *study.notices,
        *doubts.about_the_traffic(workloads),
        *audit_across(study.curves),
        *gate.gate_warnings(bar, study.score_of),
    ]
    for ranking, ranked in rankings.items():
        winner = ranked[0] if ranking.winner else None
        contenders = [ranked[0], *(each for each in ranked[1:2] if each.status == "ok")]
        qualifiers += doubts.far_beyond_measured(contenders, workloads)
        qualifiers += doubts.unknown_kv_sizes(contenders) if study.has_structure else ()
        qualifiers += verdict.about_sharing(ranked, charged, workloads) if winner else ()
        qualifiers += verdict.about_the_winner(ranked, ranking, tippings.get(ranking))
        losses |= {each.name: cause for each in ranked if (cause := why_lost(each, winner, waterfalls))}
        if uneven := verdict.unevenly_left_out(ranked):
            notices.append(Finding("costs_left_out_differ", left_out=uneven))
    if what_ifs.cache_savings:
        qualifiers.append(Finding("cache_would_save", savings=what_ifs.cache_savings, currency=scenario.currency))
    qualifiers += verdict.about_the_run(results, scenario.cautious, sizes_fleets=method != "stated")
    qualifiers += shortlist.about_the_catalog(candidates)
    if (other_volumes := what_ifs.other_volumes) is not None:
        qualifiers.append(Finding("volume_not_given", requests_per_day=DEFAULT_REQUESTS_PER_DAY, others=other_volumes))
    return Comparison(
        scenario=scenario,
        stated=study.stated,
        method=method,
        workloads=workloads,
        has_tokens=study.has_tokens,
        has_prompts=study.has_prompts,
        candidates=candidates,
        rankings=tuple(rankings),
        tippings=tippings,
        verdict=verdict.verdict(results, list(rankings)),
        qualifiers=tuple(qualifiers),
        why_lost=losses,
        waterfalls=waterfalls,
        paybacks={each.name: tuple(paybacks(each, candidates)) for each in candidates},
        assumptions=assumptions(study, candidates),
        notices=tuple(dict.fromkeys((*notices, *doubts.unnamed_models(candidates, scenario)))),
        warnings_of={each.name: doubts.candidate_warnings(each, bar, workloads) for each in candidates},
        inputs=(*source, *study.inputs),
        charges=charged,
        cache_savings=what_ifs.cache_savings,
        other_volumes=other_volumes or (),
    )
