"""Invented English addresses, so that text outside Chinese is not new to the model."""

import random
from collections.abc import Iterator

from address_align.training.rewriting.name_changes import WORDS


def _other(word: str, words: str, rng: random.Random) -> str:
    return rng.choice([other for other in WORDS[words] if other != word])


def _street_pair(name: str, town: str, rng: random.Random) -> tuple[str, str, str]:
    bare = f"{rng.randint(1, 9999)} {rng.choice(('', 'N ', 'W '))}{name}"
    kind = rng.choice(("St", "Ave", "Rd"))
    door = rng.choice(("", "", f", Apt {rng.randint(1, 40)}"))
    street = f"{bare} {kind}{door}"
    first = rng.choice((f"{street}, {town}", f"{street}, {town}", street))
    second, finest = rng.choice([
        (f"{street}, {town} {rng.randint(10000, 99999)}", "door"),
        (f"{street}, {town.split()[0]}", "door"),
        (street, "door"),
        (f"{bare}{door}, {town}", "door"),
        (f"{bare}{door}", "door"),
        (f"{bare} {kind}, Apt {rng.randint(41, 80)}, {town}", "building"),
        (f"{_other(name, 'english_streets', rng)} House, {street}, {town}", "door"),
        (f"{street.replace(name, _other(name, 'english_streets', rng))}, {town}", "none"),
        (street.replace(name, _other(name, "english_streets", rng)), "none"),
        (f"{street.replace(' N ', ' S ').replace(' W ', ' E ').replace(f' {kind}', ' Ln')}, {town}", "none"),
    ])  # fmt: skip
    return first, second, finest


def _place_pair(name: str, town: str, rng: random.Random) -> tuple[str, str, str]:
    place = f"{name} {rng.choice(WORDS['english_streets'])} {rng.choice(('House', 'Plaza', 'Centre', 'Hotel'))}"
    cut = rng.randrange(len(place) - 4, len(place))
    second, finest = rng.choice([
        (f"{place}, {town.split()[0]}", "door"),
        (f"{place[:cut]}{place[cut + 1 :]}, {town}", "door"),
        (f"{place}, {_other(town, 'english_towns', rng)}", "none"),
        (f"{place.replace(name, _other(name, 'english_streets', rng))}, {town}", "none"),
    ])  # fmt: skip
    return f"{place}, {town}", second, finest


def latin_pairs(count: int, seed: int) -> Iterator[tuple[str, str, str]]:
    rng = random.Random(seed)
    for _ in range(count):
        make = rng.choice((_street_pair, _street_pair, _place_pair))
        yield make(rng.choice(WORDS["english_streets"]), rng.choice(WORDS["english_towns"]), rng)
