"""Changes to one name: some leave it the same name, and others make it a neighbour's."""

import random
import tomllib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from address_align.parsing.names import distinctive
from address_align.parsing.sounds import by_sound

WORDS = tomllib.loads((Path(__file__).parent / "data/variations.toml").read_text(encoding="utf-8"))


class NameChanges:
    """A change that does not apply returns the name as it was."""

    def __init__(self, names: Iterable[str], rng: random.Random) -> None:
        self.random = rng
        self.characters = "".join(map(distinctive, names)).replace(" ", "") or "安"
        self.homophones: dict[str, list[str]] = defaultdict(list)
        for character in self.characters:
            self.homophones[by_sound(character)].append(character)

    def invented(self, size: int) -> str:
        start = self.random.randrange(max(len(self.characters) - size, 1))
        return self.characters[start : start + size]

    def mistyped(self, name: str) -> str:
        at = self.random.randrange(len(name))
        homophone = self.random.choice(self.homophones.get(by_sound(name[at])) or name[at])
        return name[:at] + homophone + name[at + 1 :]

    def shortened(self, name: str) -> str:
        at = self.random.randrange(len(name))
        return name[:at] + name[at + 1 :] if len(name) > 4 and not name[at].isdigit() else name

    def reworded(self, name: str) -> str:
        options = [(old, new) for old, new in WORDS["rewordings"] if old in name and len(name) > len(old) + 1]
        return name.replace(*self.random.choice(options)) if options else name

    def with_developer(self, name: str) -> str:
        developer = self.random.choice(WORDS["developers"])
        return self.random.choice((developer, self.invented(2), self.invented(2) + developer)) + name

    def look_alike(self, name: str) -> str:
        """Another name that keeps some of this one."""
        core = max(distinctive(name).split() or [name], key=len)
        size = min(len(core), self.random.choice((1, 2, 2, 3)))
        start = self.random.choice((0, len(core) - size))
        other = name.replace(core, core[:start] + self.invented(size) + core[start + size :])
        return name if by_sound(other) == by_sound(name) else other

    def sibling(self, name: str) -> str:
        """翠柏东苑 for 翠柏西苑."""
        options = [(character, series) for series in WORDS["siblings"] for character in name[1:] if character in series]
        if not options:
            return name
        character, series = self.random.choice(options)
        return name[0] + name[1:].replace(character, self.random.choice(series), 1)

    def renumbered(self, value: str) -> str:
        return str(self.random.randint(1, 12)) + value[1:] if value[0].isdigit() else value
