"""Each number in an answer is applied to its scenario, which is then compared again.

A replay yields what was claimed, and whether it came true.
"""

import math

from tco.analyses.breakeven import break_even
from tco.analyses.sensitivity import sensitivity
from tco.analyses.years import plan_years
from tco.scenario.changes import with_changes

VOLUME = "traffic.requests_per_day"


class Replay:
    def __init__(self, planner, comparison):
        self.planner, self.comparison = planner, comparison

    def again(self, changes, method="quick"):
        """`quick` finds the fleets and costs of `compare` without their ranges; new prices need no sizing at all."""
        return self.planner.compare(with_changes(self.comparison.stated, changes), method)

    def alone(self, result):
        names, stated = {result.name, *(pool.name for pool in result.pools)}, self.comparison.stated
        return stated.model_copy(update={"candidates": tuple(each for each in stated.candidates if each.name in names)})

    def held(self, result, is_scaled_anew=False):
        """The scenario with that candidate alone, and its fleet stated as it was sized."""
        pools = [pool for pool in result.pools if pool.usage.replicas or (pool.candidate.api and pool.usage.requests)]
        changes, stated = {}, self.comparison.stated
        for pool in (each for each in pools if each.curve):
            fleet, usage = f"candidate.{pool.name}.fleet", pool.usage
            if not pool.candidate.fleet.autoscale:
                changes[f"{fleet}.replicas"] = usage.replicas
            elif not is_scaled_anew:
                changes[f"{fleet}.autoscale.target_in_flight"] = usage.target_in_flight
        kept = [stated.named(pool.name) for pool in pools]
        kept = [result.candidate, *kept] if len(kept) > 1 else [kept[0].model_copy(update={"pool_only": False})]
        return with_changes(stated.model_copy(update={"candidates": tuple(kept)}), changes)

    def fresh_margin(self, seed):
        """By how much the recommended fleet beats its target on the traffic of another seed. None without one."""
        winner = self.comparison.named(self.comparison.recommended) if self.comparison.recommended else None
        if not (winner and winner.replicas):
            return None
        scenario = with_changes(self.held(winner), {"seed": seed})
        (served,) = (each.served for each in self.planner.fleets([scenario])[0].values())
        return min(served.attainment, served.busy_hour_attainment) - scenario.slo.attainment

    def verdict(self):
        """The tipping price wins just below it, and not just above it."""
        for tipping in self.comparison.tippings.values():
            for way in (way for way in tipping.ways if way[0].key != "monthly_cost"):
                for factor in (0.999, 1.001):
                    prices = {f"candidate.{tipping.candidate.name}.{cut.key}": cut.wins_below * factor for cut in way}
                    wins = self.again(prices, self.comparison.method).recommended == tipping.candidate.name
                    yield f"tipping price: {prices}", wins == (factor < 1)

    def headroom(self):
        """The winner's fleet still passes when the traffic has grown by its headroom."""
        winner = self.comparison.named(self.comparison.recommended)
        if headroom := winner.usage.headroom:
            grown = {"traffic.rate_rps": self.comparison.stated.traffic.rate_rps * (1 + headroom)}
            (found,) = self.planner.compare(with_changes(self.held(winner, True), grown), "quick").candidates
            yield f"headroom: {winner.name}, {headroom:.3f}", found.status == "ok"

    def advice(self):
        """A lower ceiling for an autoscaler passes, and saves what was said."""
        for name, findings in self.comparison.warnings_of.items():
            for values in (each.values for each in findings if each.code == "lower_max_saves"):
                lower = self.again({f"candidate.{name}.fleet.autoscale.max": values["ceiling"]}).named(name)
                saving = lower.status == "ok" and 1 - lower.replica_hours / self.comparison.named(name).replica_hours
                yield f"lower ceiling: {name}, {values}", math.isclose(saving, values["saving"], abs_tol=0.005)

    def hybrids(self):
        """A hybrid with an overflow never costs more than its primary alone."""
        for result in self.comparison.candidates:
            primary = result.candidate.hybrid and result.candidate.hybrid.primary
            if result.status == "ok" and primary and not result.pools[0].candidate.fleet.replicas:
                ranked = with_changes(self.alone(result), {f"candidate.{primary}.pool_only": False})
                alone = self.planner.fleets([ranked], self.comparison.method)[0][primary]
                is_no_dearer = alone.status != "ok" or result.unit_cost.value <= alone.unit_cost.value * (1 + 1e-9)
                yield f"hybrid no dearer than its primary: {result.name}", is_no_dearer

    def crossovers(self, span=10):
        """The winners beside each crossover, in each quoted pocket, at the plan's own value and at both ends."""
        now = self.comparison.stated.traffic.rate_rps * 86_400
        answer = break_even(self.planner, self.comparison, low=now / span, high=now * math.sqrt(span))
        stated = []
        for each in answer.crossovers:
            yield f"crossover confirmed: {each.at:g}", each.confirmed is not None
            stated += zip(each.confirmed or (), (each.below, each.above), strict=False)
        for finding in answer.findings:
            values = finding.values
            if finding.code == "undercut_in_pockets":
                deepest = max(values["pockets"], key=lambda pocket: pocket.saving)
                stated.append((deepest.deepest_at, deepest.winner))
            elif finding.code == "winner_between":
                stated += [(end, values["winner"]) for end in values["ends"] if end in (answer.low, answer.high)]
        for at, winner in stated:
            yield f"crossover: {winner} wins at {at:g}", self.again({VOLUME: at}).recommended == winner

    def flips(self):
        """Just beyond each flip its winner wins, and just short of it today's does."""
        (tornado,) = sensitivity(self.planner, self.comparison).tornadoes
        for swing in tornado.swings:
            for flip in filter(None, (swing.flip_below, swing.flip_above)):
                step = 1e-4 * (flip.value - swing.now)
                sides = flip.confirmed or (flip.value - step, max(flip.value + step, swing.searched[0]))
                for value, winner in zip(sides, (tornado.winner, flip.winner), strict=True):
                    found = self.again(self._setting(swing, value)).recommended
                    yield f"flip: {winner} wins at {swing.key} = {value:g}", found == winner

    def _setting(self, swing, value):
        if swing.key.endswith("_tokens"):
            lengths = getattr(self.comparison.stated.traffic, swing.key.partition(".")[2])
            spread = {"mean": lengths} if isinstance(lengths, float) else lengths.model_dump(exclude_none=True)
            return {swing.key: {name: tokens * value / swing.now for name, tokens in spread.items()}}
        if swing.key.endswith("sigma"):
            return {"traffic.burstiness": self.comparison.demand.bursts.model_dump() | {"sigma": value}}
        return {swing.key: value}

    def years(self, growth=1.0, horizon_years=1.0):
        """Months of the plan against `compare`; and its payback and its winner, from plans that end at those months."""
        finance = {"finance.growth_per_year": growth, "finance.horizon_years": horizon_years}
        plan = plan_years(self.planner, self.again(finance))
        for candidate in plan.candidates:
            count = len(candidate.months)
            for month in (candidate.months[count // 3], candidate.months[-1]):
                real = self.again({VOLUME: month.requests_per_day}).named(candidate.name)
                yield f"month's fleet: {candidate.name} in month {month.number}", _is_as_sized(month, real)
        steady = plan_years(self.planner, self.again({"finance.horizon_years": 10}))
        for name, paybacks in steady.paybacks.items():
            for payback in (each for each in paybacks if each.month):
                for months in filter(None, (payback.month - 1, payback.month)):
                    shorter = plan_years(self.planner, self.again({"finance.horizon_years": months / 12}))
                    cash = {each.name: each.total_cash for each in shorter.candidates}
                    is_ahead = cash[name] <= cash[payback.against]
                    yield f"payback: {name} after {months} months", is_ahead == (months == payback.month)


def _is_as_sized(month, real):
    """Within one replica or 2%, in size and in running cost."""
    if not (month.passes and real.status == "ok"):
        return month.passes == (real.status == "ok")
    replicas = real.replicas + real.spare_replicas
    share = max(0.02, 1.01 / replicas) if replicas > 8 else 0.02
    is_as_large = abs(month.replicas - replicas) <= max(1, 0.02 * replicas)
    return is_as_large and abs(month.running - real.bill.opex) <= share * real.bill.total
