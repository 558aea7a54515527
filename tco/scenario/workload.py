"""One of the things that a fleet serves."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from tco.scenario.fields import Name, Section
from tco.scenario.targets import DEFAULT_SLO, Client, Slo
from tco.scenario.traffic import Job, Traffic

WORKLOAD_KEYS = ("traffic", "job", "slo", "client")
"""With one workload, these may stand at the top of the scenario instead."""


class WorkloadSection(Section):
    name: Name
    priority: Annotated[int, Field(strict=True, ge=-1000, le=1000)] = 0
    """Lower goes first, as in vLLM."""
    traffic: Traffic = Traffic()
    job: Job | None = None
    slo: Slo = DEFAULT_SLO
    client: Client = Client()

    @property
    def states_volume(self) -> bool:
        return self.job is not None or bool(self.traffic.stated("requests_per_day", "rate_rps", "trace"))

    @model_validator(mode="after")
    def _a_job_has_no_arrivals(self) -> Self:
        self.check_job()
        return self

    def check_job(self) -> None:
        if self.job is None:
            return
        if volume := self.traffic.stated("requests_per_day", "rate_rps", "trace"):
            raise ValueError(f"[job] and traffic.{volume[0]} contradict each other. Keep one of them")
        if self.slo != DEFAULT_SLO:
            raise ValueError("[job] and [slo] contradict each other: a job has only its deadline. Keep one of them")
