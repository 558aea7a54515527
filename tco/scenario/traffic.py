"""The demand: how many requests, when, and how long."""

import math
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, field_validator, model_validator

from tco.scenario.agent import with_agent_preset
from tco.scenario.fields import FilePath, Name, NonNegative, Number, Positive, PositiveCount, Section, shape_of
from tco.units import HOURS_PER_WEEK, SECONDS_PER_DAY, SECONDS_PER_WEEK

MAX_TOKENS = 10_000_000
MAX_RATE_RPS = 10_000_000
MAX_TURNS = 10_000
Z_95 = 1.6448536269514722
TokenCount = Annotated[Number, Field(ge=1, le=MAX_TOKENS)]


class LengthSpread(Section):
    """A mean with a p95 (log-normal), a mean alone (fixed), or two or more quantiles."""

    mean: TokenCount | None = None
    p1: TokenCount | None = None
    p5: TokenCount | None = None
    p10: TokenCount | None = None
    p25: TokenCount | None = None
    p50: TokenCount | None = None
    p75: TokenCount | None = None
    p90: TokenCount | None = None
    p95: TokenCount | None = None
    p99: TokenCount | None = None
    max: TokenCount | None = None

    @property
    def quantiles(self) -> dict[int, float]:
        """Percent to tokens, in order."""
        stated = {percent: getattr(self, f"p{percent}") for percent in (1, 5, 10, 25, 50, 75, 90, 95, 99)}
        return {percent: tokens for percent, tokens in stated.items() if tokens is not None}

    @model_validator(mode="after")
    def _describes_a_distribution(self) -> Self:
        quantiles = self.quantiles
        example = "{ p50 = 40, p95 = 570, p99 = 1500 }"
        for (lower, below), (upper, above) in pairwise(quantiles.items()):
            if above < below:
                raise ValueError(f"p{upper} ({above:g}) is below p{lower} ({below:g}). Put them in rising order")
        if self.max is not None and self.max < max([self.mean or 0, *quantiles.values()]):
            raise ValueError(f"max ({self.max:g}) is below the mean or a quantile. Raise it or leave it out")
        if self.mean is None:
            if len(quantiles) < 2:
                raise ValueError(f"give a mean and a p95, or two or more quantiles such as {example}")
        elif set(quantiles) - {95}:
            raise ValueError(f"a mean goes with p95 only. Drop the mean to use quantiles, such as {example}")
        elif self.p95 is not None and not 1 <= self.p95 / self.mean <= math.exp(Z_95**2 / 2):
            raise ValueError(
                f"no log-normal distribution fits mean {self.mean:g} and p95 {self.p95:g}: p95 must be 1 to 3.86 "
                f"times the mean. Give quantiles instead, such as {example}"
            )
        return self


Lengths = Annotated[
    Annotated[TokenCount, Tag("<value>")] | Annotated[LengthSpread, Tag("<table>")],
    Discriminator(
        shape_of,
        custom_error_type="lengths",
        custom_error_message="should be a number or a table such as { mean = 1000, p95 = 3000 }",
    ),
]


Seconds = Annotated[Number, Field(gt=0, le=SECONDS_PER_WEEK)]


class TimeSpread(LengthSpread):
    mean: Seconds | None = None
    p1: Seconds | None = None
    p5: Seconds | None = None
    p10: Seconds | None = None
    p25: Seconds | None = None
    p50: Seconds | None = None
    p75: Seconds | None = None
    p90: Seconds | None = None
    p95: Seconds | None = None
    p99: Seconds | None = None
    max: Seconds | None = None


Times = Annotated[
    Annotated[NonNegative, Field(le=SECONDS_PER_WEEK), Tag("<value>")] | Annotated[TimeSpread, Tag("<table>")],
    Discriminator(
        shape_of,
        custom_error_type="times",
        custom_error_message="should be a number or a table such as { mean = 15, p95 = 50 }",
    ),
]


def _stated_figures(spread: float | LengthSpread) -> dict[str, float]:
    return spread.model_dump(exclude_none=True) if isinstance(spread, LengthSpread) else {"mean": spread}


class Prefixes(Section):
    """Each request or conversation starts with one of these, all equally likely. They are part of `input_tokens`."""

    count: Annotated[PositiveCount, Field(le=1_000_000)]
    tokens: Annotated[PositiveCount, Field(le=MAX_TOKENS)]

    def rest_of(self, prompts: float | LengthSpread) -> float | LengthSpread:
        """What follows the prefix, spread so that whole prompts have the stated mean or quantiles."""
        stated = _stated_figures(prompts)
        if (least := min(stated.values())) < self.tokens:
            raise ValueError(
                f"prefixes.tokens ({self.tokens:,}) is longer than the prompt that it is part of ({least:,g} in "
                "input_tokens). Shorten the prefix, or count it in input_tokens"
            )
        if set(stated) <= {"mean", "max"}:
            return stated["mean"] - self.tokens
        try:
            return LengthSpread(**{key: max(tokens - self.tokens, 1) for key, tokens in stated.items()})
        except ValueError:
            raise ValueError(
                f"input_tokens is so widely spread that many prompts would be shorter than prefixes.tokens "
                f"({self.tokens:,}). Shorten the prefix, or give quantiles that are all above it, such as p50 and p95"
            ) from None


class Conversations(Section):
    """`input_tokens` is the first turn's prompt. A later one is the last prompt, its reply and the new tokens."""

    turns: Lengths
    think_s: Times
    """From the end of a reply to the next turn."""
    new_input_tokens: Lengths
    max_context: Annotated[PositiveCount, Field(le=MAX_TOKENS)] | None = None
    """A conversation ends before a turn would outgrow this, as when a client compacts its history and starts again."""

    @field_validator("turns")
    @classmethod
    def _ends_in_time(cls, turns: float | LengthSpread) -> float | LengthSpread:
        if max(_stated_figures(turns).values()) > MAX_TURNS:
            raise ValueError(f"is above {MAX_TURNS:,}. It counts the requests of one conversation")
        return turns


class Bursts(Section):
    """Gaps between arrivals have variation `cv`; the log of the rate swings by `sigma` over about `tau_s`."""

    cv: Annotated[NonNegative, Field(le=30)] = 1.0
    sigma: Annotated[NonNegative, Field(le=3)] = 0.0
    tau_s: Positive = 345.0


class Spike(Section):
    at_s: NonNegative
    duration_s: Positive
    times: Annotated[Positive, Field(le=10_000)]


ProfileName = Literal["flat", "chat", "coding", "office"]
BurstPreset = Literal["none", "typical", "heavy"]
Profile = Annotated[
    Annotated[ProfileName, Tag("<value>")] | Annotated[tuple[NonNegative, ...], Tag("<list>")],
    Discriminator(
        shape_of,
        custom_error_type="profile",
        custom_error_message="should be flat, chat, coding, office, or a list of 24 or 168 multipliers",
    ),
]
Burstiness = Annotated[
    Annotated[BurstPreset, Tag("<value>")] | Annotated[Bursts, Tag("<table>")],
    Discriminator(
        shape_of,
        custom_error_type="burstiness",
        custom_error_message="should be none, typical, heavy, or a table such as { cv = 1.1, sigma = 0.25 }",
    ),
]


TraceUnit = Literal["per_s", "per_min", "per_hour", "per_day", "per_step", "counter"]
Headers = Annotated[tuple[Name, ...], BeforeValidator(lambda value: (value,) if isinstance(value, str) else value)]


class TraceColumns(Section):
    """The header, or several, that holds each figure of a log. "none" says that the log lacks it."""

    time: Headers = ()
    input_tokens: Headers = ()
    output_tokens: Headers = ()
    cached_tokens: Headers = ()
    conversation: Headers = ()
    hash_ids: Headers = ()
    requests: Headers = ()
    input_token_rate: Headers = ()
    output_token_rate: Headers = ()
    cached_token_rate: Headers = ()
    cached_prompt_share: Headers = ()
    replicas: Headers = ()


TRACE_READING_KEYS = ("trace_unit", "trace_columns", "trace_block_tokens")


class Traffic(Section):
    requests_per_day: Annotated[Positive, Field(le=MAX_RATE_RPS * SECONDS_PER_DAY)] | None = None
    rate_rps: Annotated[Positive, Field(le=MAX_RATE_RPS)] | None = None
    trace: FilePath | None = None
    trace_scale: Positive = 1.0
    trace_unit: TraceUnit | None = None
    trace_columns: TraceColumns | None = None
    trace_block_tokens: Annotated[PositiveCount, Field(le=MAX_TOKENS)] | None = None
    log_span_s: Positive | None = None
    """How long the log was that the volume and the profile were fitted to."""
    profile: Profile = "chat"
    burstiness: Burstiness = "typical"
    input_tokens: Lengths | None = None
    output_tokens: Lengths | None = None
    cached_prompt_share: Annotated[NonNegative, Field(lt=1)] = 0.0
    prefixes: Prefixes | None = None
    conversations: Conversations | None = None
    users: Positive | None = None
    """Adds the cost a user a month. It does not change the volume."""
    duration_s: Annotated[Positive, Field(le=53 * SECONDS_PER_WEEK)] | None = None
    events: tuple[Spike, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _with_presets(cls, table: Any) -> Any:
        return with_agent_preset(table)

    @field_validator("profile")
    @classmethod
    def _covers_a_day_or_a_week(cls, profile: ProfileName | tuple[float, ...]) -> ProfileName | tuple[float, ...]:
        if isinstance(profile, tuple):
            if len(profile) not in (24, HOURS_PER_WEEK):
                raise ValueError(f"has {len(profile)} multipliers. Give 24 (a day) or 168 (a week from Monday)")
            if not any(profile):
                raise ValueError("is zero at every hour, so there is no traffic. Make at least one hour positive")
        return profile

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        self.at_most_one_of("requests_per_day", "rate_rps", "trace")
        if self.trace is None and self.trace_scale != 1:
            raise ValueError("trace_scale needs a trace. Add trace, or remove trace_scale")
        if self.trace is None and (keys := self.stated(*TRACE_READING_KEYS)):
            raise ValueError(f"{keys[0]} needs a trace. Add trace, or remove {keys[0]}")
        if self.trace_block_tokens and self.cached_prompt_share:
            raise ValueError(
                "cached_prompt_share and trace_block_tokens contradict each other: the hit rate follows from the "
                "trace's hash_ids. Keep one of them"
            )
        if self.trace is not None and self.events:
            raise ValueError("events cannot be added to a trace, which is replayed as it is. Remove one of them")
        period_s = self.duration_s or SECONDS_PER_WEEK
        for spike in self.events:
            if spike.at_s >= period_s:
                raise ValueError(
                    f"the event at_s = {spike.at_s:g} starts after the period ends at {period_s:g} s. "
                    "Move it, or raise duration_s"
                )
        return self

    @model_validator(mode="after")
    def _has_a_share_or_a_structure(self) -> Self:
        if self.cached_prompt_share and (structure := self.stated("prefixes", "conversations")):
            raise ValueError(
                f"cached_prompt_share and {structure[0]} contradict each other: the hit rate follows from the "
                f"{structure[0]}. Keep one of them"
            )
        if self.prefixes and self.input_tokens is not None:
            self.prefixes.rest_of(self.input_tokens)
        if self.conversations and self.conversations.max_context and self.input_tokens is not None:
            first = min(_stated_figures(self.input_tokens).values())
            if first >= self.conversations.max_context:
                raise ValueError(
                    f"conversations.max_context ({self.conversations.max_context:,}) leaves no room for the first "
                    f"turn's prompt ({first:,g} in input_tokens). Raise it"
                )
        return self


class Job(Section):
    """Offline work: so many requests by a deadline, with no latency limit. Lengths come from `[traffic]`."""

    requests: Positive
    deadline_hours: Positive
    runs_per_month: Positive = 1.0
    start_hour: Annotated[int, Field(strict=True, ge=0, lt=HOURS_PER_WEEK)] = 0
    """From Monday 00:00. It matters where the job shares its fleet."""
