"""The failures and warnings that a user is told of in one line."""

from typing import NamedTuple


class AlignError(Exception):
    """A run could not finish. The command exits with 1."""


class InputError(AlignError):
    """The input, a setting or the output folder needs mending. The command exits with 2."""


class Notice(NamedTuple):
    """A warning. Programs go by its code, which never changes. Its sentence may."""

    code: str
    text: str
