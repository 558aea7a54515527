"""A tornado in words."""

from collections.abc import Iterator, Mapping, Sequence

from tco.analyses.answers import Flip, Swing
from tco.comparison.results import Comparison
from tco.wording import amount, listed, money, percent


def tornado_sentences(
    comparison: Comparison, winner: str, cost: float, swings: Sequence[Swing], chances: Mapping[str, float]
) -> Iterator[str]:
    yield f"{winner} is cheapest, at {money(cost, comparison.scenario.currency)} per {comparison.unit}."
    within = [
        (swing, flip)
        for swing in swings
        for flip in (swing.flip_below, swing.flip_above)
        if flip and swing.low.value <= flip.value <= swing.high.value
    ]
    if within:
        swing, flip = min(within, key=lambda pair: abs(pair[1].value / pair[0].now - 1) if pair[0].now else 1.0)
        yield f"The smallest change that unseats it: {swing.label} {flip_clause(swing, flip)}."
    elif all(end.winner == winner for swing in swings for end in (swing.low, swing.high)):
        yield "No single input unseats it within the ranges tried."
    if likely := sorted((name for name in chances if chances[name]), key=lambda name: -chances[name]):
        shares = listed([f"{name} in {percent(chances[name])}" for name in likely])
        yield f"Over your ranges, the cheapest is {shares} of draws."


def flip_clause(swing: Swing, flip: Flip) -> str:
    """Such as "below 1.2 (now 1.86), where l4 wins"."""
    side = "below" if flip is swing.flip_below else "above"
    outcome = f"{flip.winner} wins" if flip.winner else "no candidate passes"
    return f"{side} {'about ' * flip.is_estimate}{amount(flip.value)} (now {amount(swing.now)}), where {outcome}"
