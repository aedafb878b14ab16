"""The user's own list of names that mean one place, such as 浙大一院 and 浙江大学医学院附属第一医院."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from address_align.errors import InputError

ANY_CITY = ""
SHORTEST_NAME = 2


class Synonym(NamedTuple):
    name: str
    same_as: str
    city: str  # as the parser writes it, or ANY_CITY
    row: int  # in the user's file, from 1


@dataclass(frozen=True, eq=False)
class Synonyms:
    # For a name and a city, the name that is written in its place. Chains are already followed to their end.
    replacements: dict[tuple[str, str], str]

    @classmethod
    def of(cls, rows: list[Synonym]) -> "Synonyms":
        by_name: dict[tuple[str, str], Synonym] = {}
        for row in rows:
            first = by_name.setdefault((row.name, row.city), row)
            if first.same_as != row.same_as:
                raise InputError(
                    f"Rows {first.row} and {row.row} of the synonyms give {row.name} two meanings. "
                    "Remove one, or give each its city."
                )
        return cls({key: _end_of_chain(row, by_name) for key, row in by_name.items()})

    def __bool__(self) -> bool:
        return bool(self.replacements)

    @cached_property
    def _by_start(self) -> dict[str, list[str]]:
        """The longest first. The new names are here too, so that 翠苑 is not found inside its new name 翠苑新城."""
        names = {name for name, _ in self.replacements} | set(self.replacements.values())
        by_start = defaultdict(list)
        for name in sorted(names, key=len, reverse=True):
            by_start[name[:SHORTEST_NAME]].append(name)
        return dict(by_start)

    def find(self, text: str) -> Iterator[tuple[int, str]]:
        """Each listed name in the text, after its position. They do not overlap."""
        position = 0
        while position < len(text):
            starting_alike = self._by_start.get(text[position : position + SHORTEST_NAME], ())
            name = next((name for name in starting_alike if text.startswith(name, position)), None)
            if name:
                yield position, name
            position += len(name) if name else 1

    def meaning(self, name: str, city: str) -> str:
        """A synonym for its own city wins over one for any city."""
        return self.replacements.get((name, city)) or self.replacements.get((name, ANY_CITY), name)

    def replaced(self, text: str, found: list[tuple[int, str]], city: str) -> str:
        for position, name in reversed(found):
            text = text[:position] + self.meaning(name, city) + text[position + len(name) :]
        return text


NO_SYNONYMS = Synonyms({})


def _end_of_chain(start: Synonym, by_name: dict[tuple[str, str], Synonym]) -> str:
    """An estate that was renamed twice has its last name."""
    passed = {start.row}
    row = start
    while following := by_name.get((row.same_as, start.city)) or by_name.get((row.same_as, ANY_CITY)):
        if following.row in passed:
            listing = ", ".join(map(str, sorted(passed)))
            raise InputError(f"Rows {listing} of the synonyms lead in a circle. Remove one of them.")
        passed.add(following.row)
        row = following
    return row.same_as
