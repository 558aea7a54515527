"""The one error that users see, and its form with the parts kept apart."""


class InputError(ValueError):
    """Input that cannot be used. The message names the file, the place in it and the mend."""


class PlacedError(InputError):
    """For a caller that lists the problem alone, or offers a mend of its own."""

    def __init__(self, where: object, problem: str, mend: str) -> None:
        super().__init__(f"{where}: {problem}. {mend}")
        self.where, self.problem, self.mend = where, problem, mend
