"""What was observed in production, and the cloud bill."""

from tco.report.sentences import warning
from tco.text import first_few


@warning
def observation_columns_unused(origin: str, columns: tuple[str, ...]) -> str:
    return f"{origin}: these columns are not used: {first_few(columns, 12)}."


@warning
def observed_load(windows: int, points: int, highest_rps: float) -> str:
    return (
        f"{windows:,} windows of production make {points} open-loop points, with the load shared evenly among the "
        f"replicas. None saw more than {highest_rps:,.3g} requests/s a replica, so what a replica can do beyond that "
        "is not known from them. Add a benchmark that saturates one."
    )


@warning
def observations_joined(files: tuple[str, ...]) -> str:
    return (
        f"The windows of {first_few(files, 5)} are fitted with this curve, as open-loop points for one replica. If "
        "other hardware or other settings served them, leave them out."
    )
