"""A scenario's traffic with everything resolved: its volume, its period, its lengths and its busy hour."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tco.arrays import Flags, Floats, Ints
from tco.errors import InputError
from tco.finding import Finding
from tco.scenario.traffic import Bursts, Job, LengthSpread, Traffic
from tco.traffic.conversations import ConversationTable, conversation_table
from tco.traffic.lengths import PAIRS, LengthMix, length_table
from tco.traffic.prefix_tree import PrefixTree
from tco.traffic.presets import preset_bursts, weekly_profile
from tco.traffic.rate_series import RateSeries
from tco.traffic.structured_trace import StructuredTrace
from tco.traffic.trace import Trace
from tco.traffic.trace_rate import requests_so_far
from tco.units import HOURS_PER_MONTH, SECONDS_PER_DAY, SECONDS_PER_HOUR, SECONDS_PER_MONTH, SECONDS_PER_WEEK

ALL_RUNS = 0.95
"""This share of a job's runs counts as all of them: 31 a month are one a day."""
BUSY_DAY_SHARE = 0.9
_NOTABLY_FLATTER = 0.9


@dataclass(frozen=True)
class RatePath:
    """The requests expected from the period's start up to each edge. The rate is constant between edges."""

    edges_s: Floats
    requests: Floats

    @staticmethod
    def of(edges_s: Floats, rate_rps: Floats) -> "RatePath":
        return RatePath(edges_s, np.concatenate(([0.0], np.cumsum(rate_rps * np.diff(edges_s)))))

    @property
    def rate_rps(self) -> Floats:
        return np.diff(self.requests) / np.diff(self.edges_s)

    def between(self, edges_s: Floats) -> Floats:
        return np.diff(np.interp(edges_s, self.edges_s, self.requests))


def even_edges(period_s: float, step_s: float) -> Floats:
    """0, step, 2 step and so on, ending exactly at the period's end."""
    return np.append(np.arange(max(math.ceil(period_s / step_s - 1e-9), 1)) * float(step_s), period_s)


@dataclass(frozen=True)
class Demand:
    """`traffic` has a volume unless there is a log or a job, and lengths unless the log is a trace."""

    traffic: Traffic
    seed: int
    replications: int
    log: Trace | RateSeries | None = None
    job: Job | None = None
    run_hours: float | None = None
    """How long each run of a job lasts, once that is planned beside other workloads."""

    @cached_property
    def period_s(self) -> float:
        if self.traffic.duration_s is not None:
            return self.traffic.duration_s
        if isinstance(self.log, Trace):
            return self.log.span_s
        return float(self.log.edges_s[-1]) if self.log else SECONDS_PER_WEEK

    @cached_property
    def trace(self) -> Trace | None:
        """The requests of the log that fall within the period."""
        if not isinstance(self.log, Trace):
            return None
        end = int(np.searchsorted(self.log.arrival_s, self.period_s))
        if end == 0:
            raise self._no_traffic()
        return self.log.take(slice(end))

    @cached_property
    def mean_rps(self) -> float:
        """The stated volume. Planned spikes come on top of it."""
        if self.log:
            return float(self.base.requests[-1]) / self.period_s
        if self.job:
            return self.job.requests * self.job.runs_per_month / SECONDS_PER_MONTH
        return self.traffic.rate_rps or (self.traffic.requests_per_day or 0) / SECONDS_PER_DAY

    @property
    def requests_per_month(self) -> float:
        return self.mean_rps * SECONDS_PER_MONTH

    @cached_property
    def lengths(self) -> LengthMix:
        """Of all requests, whichever turn they are."""
        if self.structured_trace:
            return self.structured_trace.lengths.thinned(4 * PAIRS)
        if self.trace:
            return LengthMix(self.trace.input_tokens, self.trace.output_tokens).thinned(4 * PAIRS)
        return self.conversations.lengths if self.conversations else LengthMix.of(*self._stated_lengths)

    @cached_property
    def mean_input_tokens(self) -> float:
        return float((self.trace or self.conversations or self.lengths).input_tokens.mean())

    @cached_property
    def mean_output_tokens(self) -> float:
        return float((self.trace or self.conversations or self.lengths).output_tokens.mean())

    @cached_property
    def has_equal_replies(self) -> bool:
        """Most replies have one length, of more than two tokens: it was stated as one number, or they meet a cap."""
        if not self.trace and self.traffic.output_tokens is None:
            return False
        replies = self.trace.output_tokens if self.trace else length_table(self.traffic.output_tokens)
        return bool((usual := np.median(replies)) > 2 and (replies == usual).mean() > 0.5)

    @property
    def _stated_lengths(self) -> tuple[float | LengthSpread, float | LengthSpread]:
        if self.traffic.input_tokens is None or self.traffic.output_tokens is None:
            raise InputError("traffic: the lengths are missing. Give input_tokens and output_tokens.")
        return self.traffic.input_tokens, self.traffic.output_tokens

    @property
    def has_structure(self) -> bool:
        """Its hit rate is a result, not `cached_prompt_share`."""
        return bool(self.conversations or self.structured_trace)

    @cached_property
    def conversations(self) -> ConversationTable | None:
        """For stated prefixes or conversations."""
        if not (stated := self.traffic.stated("prefixes", "conversations")):
            return None
        if self.trace:
            raise InputError(
                f"traffic: {stated[0]} cannot be added to a log of requests, which is replayed as it is. Remove "
                f"{stated[0]}, or state the volume and the lengths in place of the trace."
            )
        if self.job and self.traffic.conversations:
            raise InputError("traffic: a job's requests do not wait for each other. Remove conversations, or the job.")
        return conversation_table(*self._stated_lengths, self.traffic.prefixes, self.traffic.conversations)

    @cached_property
    def structured_trace(self) -> StructuredTrace | None:
        return StructuredTrace(self.trace, self.period_s) if self.trace and self.trace.has_structure else None

    @cached_property
    def prefix_tree(self) -> PrefixTree | None:
        """The runs of tokens that requests share."""
        if not (prefixes := self.traffic.prefixes):
            return self.trace.prefixes if self.trace else None
        roots = np.arange(prefixes.count, dtype=np.int32)
        return PrefixTree(np.full_like(roots, -1), np.full_like(roots, prefixes.tokens), roots)

    @property
    def reusable_share(self) -> float:
        """Of prompt tokens, what one unlimited cache would hit."""
        if not self.has_structure:
            return self.traffic.cached_prompt_share
        return float(self.lengths.cached_tokens.mean() / self.lengths.mean_input_tokens)

    @cached_property
    def bursts(self) -> Bursts:
        if self.trace or self.job:
            return Bursts()
        if isinstance(self.traffic.burstiness, Bursts):
            return self.traffic.burstiness
        bursts = preset_bursts(self.traffic.burstiness, self.mean_rps)
        series_shows_them = self.log is not None and np.median(np.diff(self.base.edges_s)) <= bursts.tau_s / 2
        return bursts.model_copy(update={"sigma": 0.0}) if series_shows_them else bursts

    @cached_property
    def base(self) -> RatePath:
        """The rate before swings and spikes."""
        scale = self.traffic.trace_scale
        if self.trace:
            edges_s, requests = requests_so_far(self.trace.arrival_s, self.period_s)
            return RatePath(edges_s, requests * scale)
        if self.job and self.run_hours:
            edges_s = np.union1d([0, self.period_s], np.concatenate(self.job_runs_s))
            is_running = self.job_run_at(edges_s[:-1]) >= 0
            return RatePath.of(edges_s, is_running * self.job.requests / (self.run_hours * SECONDS_PER_HOUR))
        if isinstance(self.log, RateSeries):
            edges_s = np.append(self.log.edges_s[self.log.edges_s < self.period_s], self.period_s)
            rate_rps = np.append(self.log.rate_rps, 0.0)[: len(edges_s) - 1] * scale
        else:
            edges_s = even_edges(self.period_s, SECONDS_PER_HOUR)
            rate_rps = np.resize(weekly_profile(self.traffic.profile), len(edges_s) - 1)
            if rate_rps.any():
                rate_rps *= self.mean_rps / np.average(rate_rps, weights=np.diff(edges_s))
        if not rate_rps.any():
            raise self._no_traffic()
        return RatePath.of(edges_s, rate_rps)

    @property
    def job_spacing_hours(self) -> float:
        """From one run's start to the next: whole days, or an even part of a day, and so often enough."""
        assert self.job, "only a job has runs"
        runs = math.ceil(ALL_RUNS * self.job.runs_per_month * self.period_s / SECONDS_PER_MONTH)
        days = self.period_s / runs / SECONDS_PER_DAY if runs > 1 else HOURS_PER_MONTH / 24 / self.job.runs_per_month
        return 24 * math.floor(days) if days >= 1 else 24 / math.ceil(ALL_RUNS / days)

    @cached_property
    def job_runs_s(self) -> list[Floats]:
        """Each run in the period, as [stretch, start and end]. What goes past the period's end runs at its start."""
        assert self.job and self.run_hours, "only a job that has been planned has runs"
        spacing_s, period_s = self.job_spacing_hours * SECONDS_PER_HOUR, self.period_s
        starts_s = (
            self.job.start_hour * SECONDS_PER_HOUR + np.arange(max(period_s // spacing_s, 1)) * spacing_s
        ) % period_s
        ends_s = starts_s + min(self.run_hours * SECONDS_PER_HOUR, period_s)
        return [
            np.array([(start_s, end_s)] if end_s <= period_s else [(start_s, period_s), (0, end_s - period_s)])
            for start_s, end_s in zip(starts_s, ends_s, strict=True)
        ]

    def job_run_at(self, times_s: Floats) -> Ints:
        """The number of the run that is under way, or -1."""
        numbers = np.full(len(times_s), -1)
        for number, run in enumerate(self.job_runs_s):
            numbers[((run[:, :1] <= times_s) & (times_s < run[:, 1:])).any(axis=0)] = number
        return numbers

    def times(self, factor: float) -> "Demand":
        """The same at another volume."""
        if job := self.job:
            return replace(self, job=job.model_copy(update={"requests": job.requests * factor}))
        (key,) = self.traffic.stated("requests_per_day", "rate_rps") or ["trace_scale"]
        return replace(self, traffic=self.traffic.model_copy(update={key: getattr(self.traffic, key) * factor}))

    def with_spikes(self, path: RatePath) -> RatePath:
        if not self.traffic.events:
            return path
        ends_s = [(spike.at_s, min(spike.at_s + spike.duration_s, self.period_s)) for spike in self.traffic.events]
        edges_s = np.union1d(path.edges_s, np.ravel(ends_s))
        rate_rps = path.rate_rps[np.searchsorted(path.edges_s, edges_s[:-1], side="right") - 1]
        for spike, (start_s, end_s) in zip(self.traffic.events, ends_s, strict=True):
            rate_rps[(edges_s[:-1] >= start_s) & (edges_s[:-1] < end_s)] *= spike.times
        return RatePath.of(edges_s, rate_rps)

    @cached_property
    def expected(self) -> RatePath:
        """The rate averaged over all seeds."""
        return self.with_spikes(self.base)

    @cached_property
    def busy_hours(self) -> Flags:
        """For each hour of the period, whether it belongs to the busy hour."""
        edges_s = even_edges(self.period_s, SECONDS_PER_HOUR)
        hours = np.arange(len(edges_s) - 1)
        if self.trace:
            return np.asarray(hours == np.argmax(np.diff(np.searchsorted(self.trace.arrival_s, edges_s))))
        if self.run_hours:
            return np.asarray(self.base.between(edges_s) > 0)
        if self.log:
            return np.asarray(hours == np.argmax(self.base.between(edges_s)))
        if np.ptp(weekly_profile(self.traffic.profile)) == 0:
            return np.ones(len(hours), bool)
        rate_rps = np.round(self.expected.between(edges_s) / np.diff(edges_s) / self.mean_rps, 9)
        peak = np.argmax(rate_rps)
        return np.asarray((hours % 24 == peak % 24) & (rate_rps >= BUSY_DAY_SHARE * rate_rps[peak]))

    @cached_property
    def busy_hour_rps(self) -> float:
        edges_s = even_edges(self.period_s, SECONDS_PER_HOUR)
        return float(self.expected.between(edges_s)[self.busy_hours].sum() / np.diff(edges_s)[self.busy_hours].sum())

    @property
    def notices(self) -> tuple[Finding, ...]:
        span_s = self.period_s if self.log else self.traffic.log_span_s
        short = (Finding("short_trace", span_s=span_s),) if span_s and span_s < SECONDS_PER_DAY else ()
        return (*(self.log.notices if self.log else self._peak_left_out()), *short)

    def _peak_left_out(self) -> tuple[Finding, ...]:
        weekly, within = weekly_profile(self.traffic.profile).max(), self.base.rate_rps.max() / self.mean_rps
        if self.job or within >= _NOTABLY_FLATTER * weekly:
            return ()
        return (Finding("peak_left_out", period_s=self.period_s, peak=float(within), weekly_peak=float(weekly)),)

    def _no_traffic(self) -> InputError:
        return InputError(
            f"traffic: no request arrives in the first {self.period_s:g} s. Raise duration_s, or check the "
            + ("trace." if self.log else "profile, which starts on Monday at 00:00.")
        )
