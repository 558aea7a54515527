"""The boxes that take benchmark results and traces."""

from tco.app import controls, edits, roster
from tco.app.visit import Visit
from tco.files.uploads import Upload


def results(visit: Visit, label: str) -> None:
    def take(uploads: list[Upload]) -> str:
        said, visit.picked[roster.PICKED] = edits.upload(visit.plan, uploads)
        visit.next_page = "measurements" if page != "measurements" else None
        return said

    page = visit.page
    about = "All of one sweep's files together, or a zip with a folder for each sweep. A bundle replaces the scenario."
    controls.uploader(visit, ("results", page), label, take, about, many=True)


def trace(visit: Visit, prefix: str) -> None:
    owner = visit.plan.owner_of(prefix)

    def take(uploads: list[Upload]) -> str:
        with visit.plan.saved_file(uploads[0]) as path:
            return edits.use_trace(visit.plan, visit.prefix(owner), path)

    controls.uploader(
        visit,
        ("trace", owner),
        "A log with a time and two token counts for each request, or a series of rates",
        take,
        "CSV, JSON lines, a workbook or a Prometheus query's result. A large one may be zipped.",
    )
