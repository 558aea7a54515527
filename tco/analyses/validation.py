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

_LATENCIES = tuple(f"{metric}_{statistic}_ms" for metric in METRICS for statistic in STATISTICS)


@dataclass(frozen=True, kw_only=True)
class Check:
    curve: str
    measured: Point
    predicted: Point
    low: Point
    high: Point
    """A 90% interval on each figure."""
    overloaded: bool
    """The real server fell behind, so its waits turn on the length and the luck of the run."""

    def figures(self, name: str) -> list[float]:
        """Measured, predicted, low and high. 0 where there is none."""
        return [getattr(each, name) or 0.0 for each in (self.measured, self.predicted, self.low, self.high)]


@dataclass(frozen=True, kw_only=True)
class Error:
    """Absolute relative errors of one column."""

    points: int
    mean: float
    median: float
    in_range: float
    """The share of the measured figures that lie in their intervals."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Validation:
    fits: dict[str, Fit]
    checks: tuple[Check, ...]
    notices: tuple[Finding, ...]

    @property
    def errors(self) -> dict[str, Error]:
        """By column. Waits leave out the overloaded points."""
        kept_up = [check for check in self.checks if not check.overloaded]
        errors = {
            "output_tokens_per_s": _error("achieved_tokens_per_s", self.checks),
            "requests_per_s": _error("achieved_rps", [each for each in self.checks if not each.measured.output_tokens]),
        }
        errors |= {name: _error(name, self.checks if "tpot" in name else kept_up) for name in _LATENCIES}
        return {name: error for name, error in errors.items() if error}


def _error(name: str, checks: Sequence[Check]) -> Error | None:
    if not (known := [figures for check in checks if all(figures := check.figures(name))]):
        return None
    misses = [abs(predicted / measured - 1) for measured, predicted, _, _ in known]
    in_range = fmean(low <= measured <= high for measured, _, low, high in known)
    return Error(points=len(known), mean=fmean(misses), median=median(misses), in_range=in_range)


def validate(seen: Reading, unseen: Reading) -> Validation:
    """One curve predicts all of `unseen`. Of several, each predicts the curve of its own name."""
    fits: dict[str, Fit] = {}
    checks: list[Check] = []
    notices = [*seen.notices, *unseen.notices]
    for curve in unseen.curves:
        source = _source_for(curve, seen.curves)
        fit = fits[source.name] = fits.get(source.name) or calibrate(source)
        predictions = predict(fit.model, curve.points, fit.unstated_length_cv)
        checks += [_check(source, fit, *pair) for pair in zip(curve.points, predictions, strict=True)]
        notices += [*source.notices, *curve.notices, *fit.notices, *_cautions(source, fit, curve)]
    if len(unseen.curves) > 1 and len({curve.files for curve in unseen.curves}) == 1:  # rows may be interleaved
        checks.sort(key=lambda check: [int(digits) for digits in re.findall(r"\d+", check.measured.origin)])
    return Validation(fits=fits, checks=tuple(checks), notices=tuple(dict.fromkeys(notices)))


def _check(source: Curve, fit: Fit, point: Point, predicted: Point) -> Check:
    low, high = fit.interval(point, predicted)
    overloaded = is_overloaded(point)
    return Check(curve=source.name, measured=point, predicted=predicted, low=low, high=high, overloaded=overloaded)


def _source_for(curve: Curve, seen: Sequence[Curve]) -> Curve:
    source = seen[0] if len(seen) == 1 else next((each for each in seen if each.name == curve.name), None)
    place = curve.files[0] if curve.files else curve.name
    if source is None:
        raise InputError(
            f"{place}: {curve.name!r} is none of the curves to calibrate on ({', '.join(each.name for each in seen)}). "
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
