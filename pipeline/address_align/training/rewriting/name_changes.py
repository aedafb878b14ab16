"""Changes to one name: some leave it the same name, and others make it a neighbour's."""

import random
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from address_align.parsing.names import distinctive
from address_align.parsing.sounds import by_sound

WORDS = tomllib.loads((Path(__file__).parents[1] / "data/variations.toml").read_text(encoding="utf-8"))
_NUMBER = re.compile(r"\d+", re.ASCII)
_STEPS = (-10, -2, -1, 1, 1, 2, 3, 10, 100)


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
        tells_apart = name[at].isdigit() or any(name[at] in series for series in WORDS["siblings"])
        return name[:at] + name[at + 1 :] if len(name) > 4 and not tells_apart else name

    def with_side(self, name: str) -> str:
        """安华西里 for 安华里."""
        at = len(name) - self.random.choice((1, 1, 2))
        return name[:at] + self.random.choice("东西南北") + name[at:] if at > 1 else name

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

    def shifted(self, name: str) -> str:
        """Another firm, with some of the same characters: 川清卓商行 for 锦川清商行."""
        return self.random.choice((name[1:3] + self.invented(1), self.invented(1) + name[:2])) + name[3:]

    def sibling(self, name: str) -> str:
        """翠柏东苑 for 翠柏西苑."""
        options = [(character, series) for series in WORDS["siblings"] for character in name[1:] if character in series]
        if not options:
            return name
        character, series = self.random.choice(options)
        return name[0] + name[1:].replace(character, self.random.choice(series), 1)

    def same_start(self, name: str) -> str:
        """天等路 for 天钥桥路, or 万航渡后路 for 万航渡路."""
        if len(name) < 3:
            return name
        longer = name[:-1] + self.random.choice(WORDS["road_parts"]) + name[-1]
        other = self.random.choice((longer, name[0] + self.invented(self.random.choice((1, 1, 2))) + name[-1]))
        return name if by_sound(other) == by_sound(name) else other

    def renumbered(self, value: str) -> str:
        """With another number in place of its first, or another letter."""
        if value[0].isascii() and value[0].isalpha():
            return self.random.choice("ABCDEF") + value[1:]
        return _NUMBER.sub(lambda number: str(max(int(number[0]) + self.random.choice(_STEPS), 1)), value, count=1)
