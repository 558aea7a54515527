"""Answers worked out in the background, so that a page is drawn at once and an edit is never kept waiting."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

from tco.cache import Cache


class Overtaken(BaseException):
    """The plan has changed since the question was asked. It is no `Exception`, so that nothing handles it."""


@dataclass(eq=False)
class Job:
    scenario_text: str
    finished: threading.Event = field(default_factory=threading.Event)
    progress: tuple[str, int, int] | None = None
    """The stage, the items done and the items in all."""
    value: Any = None
    error: BaseException | None = None


class Jobs:
    """Each answer belongs to the text of the scenario that it was asked of, and is never shown beside another."""

    def __init__(self, scenario_text: Callable[[], str]) -> None:
        self._scenario_text = scenario_text
        self._jobs: Cache[Job] = Cache(32)
        self._this_thread = threading.local()

    def find(self, question: Hashable) -> Job | None:
        job = self._jobs.get((self._scenario_text(), question))
        return None if job is None or isinstance(job.error, Overtaken) else job

    def ask(self, question: Hashable, compute: Callable[[], Any]) -> Job:
        if (job := self.find(question)) is None:
            job = Job(self._scenario_text())
            self._jobs.put((job.scenario_text, question), job)
            threading.Thread(target=self._work, args=(job, compute), daemon=True).start()
        return job

    def report(self, stage: str, done: int, total: int) -> None:
        """The planner's progress. It is also where work that a newer edit has overtaken stops."""
        if (job := getattr(self._this_thread, "job", None)) is not None:
            job.progress = (stage, done, total)
            if job.scenario_text != self._scenario_text():
                raise Overtaken

    def _work(self, job: Job, compute: Callable[[], Any]) -> None:
        self._this_thread.job = job
        try:
            job.value = compute()
        except (Exception, Overtaken) as error:
            job.error = error
        finally:
            job.finished.set()
