"""The whole question that a planner asks."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from tco.scenario.candidate import Candidate
from tco.scenario.facts import DeviceSpec
from tco.scenario.fields import Count, Number, PositiveCount, Section
from tco.scenario.prices import Finance, Site
from tco.scenario.targets import DEFAULT_SLO, Client, QualityGate, Slo
from tco.scenario.traffic import Job, Traffic
from tco.scenario.workload import WORKLOAD_KEYS, WorkloadSection

MAX_WORKLOADS = 32


class Scenario(Section):
    version: Literal[1] = 1
    name: str = "Comparison"
    currency: str = "USD"
    seed: Count = 0
    replications: Annotated[PositiveCount, Field(le=1000)] = 5
    cautious: bool = False
    """Size each fleet at the cautious end of its fit's range."""
    traffic: Traffic = Traffic()
    job: Job | None = None
    slo: Slo = DEFAULT_SLO
    client: Client = Client()
    workloads: Annotated[tuple[WorkloadSection, ...], Field(alias="workload", max_length=MAX_WORKLOADS)] = ()
    """In place of the four tables above."""
    quality: QualityGate = QualityGate()
    site: Site = Site()
    finance: Finance | None = None
    ranges: dict[str, tuple[Number, Number]] = Field(default_factory=dict)
    """For the sensitivity analysis: the low and high value of an input, by its dotted key."""
    device_table: tuple[DeviceSpec, ...] = ()
    """For diagnosis and placement: devices that go before those of the shipped table."""
    candidates: Annotated[tuple[Candidate, ...], Field(alias="candidate", min_length=1)]

    def with_values(self, values: Mapping[str, Any]) -> "Scenario":
        """A checked copy with each dotted key set, such as `slo.ttft_ms`. None puts a key back to its default."""
        from tco.scenario.changes import with_changes

        return with_changes(self, values, origin="with_values")

    @property
    def every_workload(self) -> tuple[WorkloadSection, ...]:
        """The `[[workload]]` tables, or else the top-level ones as a workload with no name."""
        stated = {key: getattr(self, key) for key in WORKLOAD_KEYS if key in self.model_fields_set}
        return self.workloads or (WorkloadSection.model_construct(name="", **stated),)

    def serving_only(self, workload: WorkloadSection) -> "Scenario":
        """With that workload alone, in the top-level tables."""
        prefix = f"workload.{workload.name}."
        ranges = {key.removeprefix(prefix): ends for key, ends in self.ranges.items()}
        keys = {key: getattr(self, key) for key in self.model_fields_set - {"workloads", *WORKLOAD_KEYS}}
        keys |= {key: getattr(workload, key) for key in WORKLOAD_KEYS if key in workload.model_fields_set}
        if ranges:
            keys["ranges"] = {key: ends for key, ends in ranges.items() if not key.startswith("workload.")}
        return Scenario.model_construct(**keys)

    def named(self, name: str) -> Candidate:
        return next(candidate for candidate in self.candidates if candidate.name == name)

    @model_validator(mode="after")
    def _names_resolve(self) -> Self:
        names = [candidate.name for candidate in self.candidates]
        known = ", ".join(names)
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"two candidates are named {repeated!r}. Rename one")
        if self.quality.baseline is not None and self.quality.baseline not in names:
            raise ValueError(f"quality.baseline {self.quality.baseline!r} is not a candidate. Use one of: {known}")
        for candidate in self.candidates:
            for pool in candidate.hybrid.pools if candidate.hybrid else ():
                if pool not in names or self.named(pool).hybrid:
                    raise ValueError(
                        f"candidate {candidate.name!r}: pool {pool!r} must name a candidate that is not a hybrid. "
                        f"The candidates are: {known}"
                    )
            if candidate.hybrid and candidate.hybrid.primary and self.named(candidate.hybrid.primary).api:
                raise ValueError(f"candidate {candidate.name!r}: an API is never full. Make it the overflow")
        if all(candidate.pool_only for candidate in self.candidates):
            raise ValueError("every candidate is pool_only, so there is nothing to rank. Add a hybrid that uses them")
        return self

    @model_validator(mode="after")
    def _workloads_are_clear(self) -> Self:
        if self.workloads and (both := [key for key in WORKLOAD_KEYS if key in self.model_fields_set]):
            raise ValueError(f"[{both[0]}] and [[workload]] contradict each other. Move it into each workload")
        names = [each.name for each in self.workloads]
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"two workloads are named {repeated!r}. Rename one")
        if len(names) > 1 and (vague := next((each for each in self.workloads if not each.states_volume), None)):
            raise ValueError(
                f"workload {vague.name!r} has no volume. Give it traffic.requests_per_day, a trace or a job"
            )
        return self

    @model_validator(mode="after")
    def _jobs_can_run(self) -> Self:
        if not (jobs := [each for each in self.every_workload if each.job]):
            return self
        jobs[0].check_job()
        is_alone = len(self.every_workload) == 1
        for candidate in self.candidates:
            if is_alone and (candidate.hybrid or candidate.fleet.autoscale):
                raise ValueError(f"candidate {candidate.name!r}: a [job] runs flat out. Remove hybrid or autoscale")
            if candidate.hybrid:
                raise ValueError(
                    f"candidate {candidate.name!r}: a hybrid cannot run the job {jobs[0].name!r}, which fills the room "
                    "that one pool leaves. Remove the hybrid, or plan the job apart"
                )
        return self
