"""What the scorer says of a pair: the finest level at which the two addresses are one place.

A door lies in a building, and a building in a site. Two addresses that share no site may still be `around` each
other: one is the road or village that the other lies in, or stands beside it. So one answer gives the relation at
every level of a run.
"""

from collections.abc import Iterable

import numpy as np

from address_align.parsing.schema import MatchLevel

FINEST = ("door", "building", "site", "around", "none")
RELATIONS = ("same", "related", "different")
SAME, RELATED, DIFFERENT = range(len(RELATIONS))


def relation_of_finest(level: MatchLevel) -> np.ndarray:
    """A matrix with a row for each of FINEST, and a one at its relation."""
    relations = [SAME if number <= FINEST.index(level) else RELATED for number in range(len(FINEST) - 1)]
    return np.eye(len(RELATIONS))[[*relations, DIFFERENT]]


def allowed(labels: Iterable[str], answers: tuple[str, ...]) -> np.ndarray:
    """For each label, such as `same` or `site|none`, a one at each of the answers that it allows."""
    return np.array([[answer in label.split("|") for answer in answers] for label in labels], np.float32).reshape(
        -1, len(answers)
    )


def as_finest(label: str, level: MatchLevel) -> str:
    """A label of relations as one of FINEST. At `building`, same is door|building."""
    fits = relation_of_finest(level) @ allowed([label], RELATIONS)[0]
    return "|".join(finest for finest, fit in zip(FINEST, fits, strict=True) if fit)


def as_relations(answers: np.ndarray, level: MatchLevel) -> np.ndarray:
    """The probabilities of RELATIONS. An exported model, or one of format 1 or 2, gives these itself."""
    return answers if answers.shape[1] == len(RELATIONS) else answers @ relation_of_finest(level)
