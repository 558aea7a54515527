"""Random scenarios of every kind, each from its seed. They are short, so that `--exact` can check them."""

import math
import random

from tco.scenario.toml_file import scenario_from_dict
from tests.conftest import ROOT

KINDS = ("rented", "reserved", "spot", "owned", "api", "overflow", "split", "autoscaled")
CURVES = {"l40s-bf16": 1.7, "l40s-fp8": 1.9, "h100-fp8": 3.9}
"""With about what an hour of each costs."""
LENGTHS = ((1000, 60), (600, 150))
SLOS = ({"ttft_ms": 1000, "tpot_ms": 60}, {"ttft_ms": 3000, "tpot_ms": 100, "attainment": 0.99})


def random_scenario(seed, requests=(1e5, 1e6), rates_rps=(4, 60)):
    """Its first candidate is of each kind in turn. A period of over a million `requests` is sampled."""
    draw = random.Random(seed)

    def between(low, high):
        return float(f"{math.exp(draw.uniform(math.log(low), math.log(high))):.3g}")

    kind, curve, means = KINDS[seed % len(KINDS)], draw.choice(list(CURVES)), draw.choice(LENGTHS)
    is_varied, rate_rps = draw.random() < 0.65, between(*rates_rps)
    input_tokens, output_tokens = ({"mean": mean, "p95": 2.4 * mean} if is_varied else mean for mean in means)
    rival = draw.choice(["rented", "reserved", "owned", "api"] if kind in KINDS[:5] else ["api", "api", "owned"])
    keys = {
        "seed": seed,
        "replications": 1,
        "traffic": {
            "rate_rps": rate_rps,
            "duration_s": 3600 * math.ceil(between(*requests) / rate_rps / 3600),
            "profile": draw.choice(["flat", "chat", "coding"]),
            "burstiness": draw.choice(["none", "typical", "typical"]),
            "input_tokens": input_tokens,
            "output_tokens": output_tokens,
        },
        "slo": draw.choice(SLOS),
        "site": {"electricity_per_kwh": between(0.05, 0.3), "pue": 1.4},
        "quality": {"minimum": 0},
        "candidate": [
            each | {"quality": 1}
            for name, paid_as in (("a", kind), ("b", rival))
            for each in _candidates(name, paid_as, curve, draw, between, means[0])
        ],
    }
    return kind, scenario_from_dict(keys, origin=f"scenario {seed}", folder=ROOT / "measurements" / "llama-3.1-8b")


def _candidates(name, kind, curve, draw, between, mean_input):
    """The one to rank, after its pools if it is a hybrid."""
    if kind in ("overflow", "split"):
        kinds = (draw.choice(["reserved", "owned"]), draw.choice(["rented", "api"]))
        names = (f"{name}1", f"{name}2")
        pools = [_candidates(*each, curve, draw, between, mean_input)[0] for each in zip(names, kinds, strict=True)]
        if kind == "overflow" and draw.random() < 0.5:
            pools[0]["fleet"] = {"replicas": draw.choice([1, 2, 4])}
        hybrid = dict(zip(("primary", "overflow") if kind == "overflow" else ("short", "long"), names, strict=True))
        hybrid |= {"split_input_tokens": round(1.3 * mean_input)} if kind == "split" else {}
        return [*(pool | {"pool_only": True} for pool in pools), {"name": name, "hybrid": hybrid}]
    if kind == "api":
        price = between(0.02, 0.3)
        return [{"name": name, "api": {"input_per_m": draw.choice([price, price, 0]), "output_per_m": 3 * price}}]
    hourly = round(CURVES[curve] * between(0.7, 1.4), 2)
    keys = {"name": name, "measurements": [f"{curve}.csv"], "rent": {"hourly": hourly}}
    if kind == "reserved":
        keys["rent"]["reserved_hourly"] = round(hourly * draw.uniform(0.4, 0.9), 2)
    elif kind == "spot":
        keys["rent"] = {"hourly": round(hourly / 2, 2), "preemptions_per_hour": between(0.02, 0.3)}
        keys["fleet"] = {"spare": draw.choice([0, 1])}
    elif kind == "autoscaled":
        keys["fleet"] = {"autoscale": {"min": draw.choice([1, 2]), "max": draw.choice([8, 100]), "cold_start_s": 120}}
    elif kind == "owned":
        slots = draw.choice([1, 1, 4])
        price = round(keys.pop("rent")["hourly"] * slots * between(1.2e4, 4e4))
        keys["own"] = {"price": price, "replicas_per_server": slots, "life_years": draw.choice([3, 4, 5])}
        keys["own"] |= {
            "residual": round(price * draw.choice([0, 0.1, 0.3])),
            "cost_of_capital": draw.choice([0, 0.08]),
        }
        keys["power"] = {"idle_w": 150 * slots, "loaded_w": 500 * slots, "scope": "wall"}
    return [keys]
