"""The failures that a user is told of in one line."""


class AlignError(Exception):
    """A run could not finish. The command exits with 1."""


class InputError(AlignError):
    """The input, a setting or the output folder needs mending. The command exits with 2."""
