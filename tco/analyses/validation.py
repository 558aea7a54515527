"""A test of the model: calibrate on some points, and predict others that the fit has not seen."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from tco.calibration import calibrate, is_overloaded, predict
from tco.curves.audit import SAME_LENGTHS
from tco.curves.model import METRICS, STATISTICS, Curve, Point, Reading
from tco.curves.model_names import model_family
from tco.errors import InputError
from tco.finding import Finding
from tco.sim.fit import Fit
from tco.wording import listed

_LATENCIES = tuple(f"{metric}_{statistic}_ms" for metric in METRICS for statistic in STATISTICS)


@dataclass(frozen=True, kw_only=True)
class Check:
    curve: str
    measured: Point
    predicted: Point
    overloaded: bool
    """The real server fell behind, so its waits turn on the length and the luck of the run."""


@dataclass(frozen=True, kw_only=True)
class Error:
    """Absolute relative errors of one column."""

    points: int
    mean: float
    median: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Validation:
    fits: dict[str, Fit]
    checks: tuple[Check, ...]
    notices: tuple[Finding, ...]

    @property
    def errors(self) -> dict[str, Error]:
        """By column. Waits leave out the overloaded points."""
        pairs = {
            "output_tokens_per_s": self._pairs("achieved_tokens_per_s", self.checks),
            "requests_per_s": self._pairs("achieved_rps", [c for c in self.checks if not c.measured.output_tokens]),
        }
        kept_up = [check for check in self.checks if not check.overloaded]
        pairs |= {name: self._pairs(name, self.checks if "tpot" in name else kept_up) for name in _LATENCIES}
        misses = {name: [abs(predicted / measured - 1) for measured, predicted in each] for name, each in pairs.items()}
        return {name: Error(points=len(m), mean=fmean(m), median=median(m)) for name, m in misses.items() if m}

    @staticmethod
    def _pairs(name: str, checks: Sequence[Check]) -> list[tuple[float, float]]:
        both = [(getattr(check.measured, name), getattr(check.predicted, name)) for check in checks]
        return [(measured, predicted) for measured, predicted in both if measured and predicted]


def validate(seen: Reading, unseen: Reading) -> Validation:
    """One curve predicts all of `unseen`. Of several, each predicts the curve of its own name."""
    fits: dict[str, Fit] = {}
    checks: list[Check] = []
    notices = [*seen.notices, *unseen.notices]
    for curve in unseen.curves:
        source = _source_for(curve, seen.curves)
        fit = fits[source.name] = fits.get(source.name) or calibrate(source)
        predictions = predict(fit.model, curve.points, fit.unstated_length_cv)
        checks += [
            Check(curve=source.name, measured=point, predicted=predicted, overloaded=is_overloaded(point))
            for point, predicted in zip(curve.points, predictions, strict=True)
        ]
        notices += [*source.notices, *curve.notices, *fit.notices, *_cautions(source, fit, curve)]
    if len(unseen.curves) > 1 and len({curve.files for curve in unseen.curves}) == 1:  # rows may be interleaved
        checks.sort(key=lambda check: [int(digits) for digits in re.findall(r"\d+", check.measured.origin)])
    return Validation(fits=fits, checks=tuple(checks), notices=tuple(dict.fromkeys(notices)))


def _source_for(curve: Curve, seen: Sequence[Curve]) -> Curve:
    source = seen[0] if len(seen) == 1 else next((each for each in seen if each.name == curve.name), None)
    place = curve.files[0] if curve.files else curve.name
    if source is None:
        raise InputError(
            f"{place}: {curve.name!r} is none of the curves to calibrate on ({listed([each.name for each in seen])}). "
            "Calibrate on one curve, or give both sides the same names."
        )
    if source.has_tokens != curve.has_tokens:
        raise InputError(
            f"{place}: {'has' if curve.has_tokens else 'has no'} token lengths, unlike {source.name!r}, so one cannot "
            "predict the other. Give input_tokens and output_tokens in both, or in neither."
        )
    return source


def _cautions(source: Curve, fit: Fit, curve: Curve) -> Iterator[Finding]:
    if repeated := len(set(source.points) & set(curve.points)):
        yield Finding("points_already_seen", curve=source.name, repeated=repeated, points=len(curve.points))
    if differing := [key for key in ("model", "hardware", "precision", "max_batch") if _differ(key, source, curve)]:
        yield Finding("other_setup_predicted", curve=source.name, keys=tuple(differing))
    if beyond := sum(_is_beyond(point, source, fit) for point in curve.points):
        yield Finding("prediction_extrapolates", curve=source.name, beyond=beyond, points=len(curve.points))


def _differ(key: str, source: Curve, curve: Curve) -> bool:
    plain = model_family if key == "model" else str.casefold
    values = [getattr(each, key) for each in (source, curve)]
    return None not in values and len({plain(str(value)) for value in values}) > 1


def _is_beyond(point: Point, source: Curve, fit: Fit) -> bool:
    for key in ("input_tokens", "output_tokens"):
        measured = [getattr(each, key) or 1 for each in source.points]
        if not min(measured) / SAME_LENGTHS <= (getattr(point, key) or 1) <= max(measured) * SAME_LENGTHS:
            return True
    return (point.concurrency or 0) > max(fit.model.max_batch, *(each.concurrency or 0 for each in source.points))
