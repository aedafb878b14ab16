"""Invented English addresses, so that text outside Chinese is not new to the model."""

import random
from collections.abc import Iterator

from address_align.training.name_changes import WORDS


def _other(word: str, words: str, rng: random.Random) -> str:
    return rng.choice([other for other in WORDS[words] if other != word])


def _street_pair(name: str, town: str, rng: random.Random) -> tuple[str, str, str]:
    bare = f"{rng.randint(1, 9999)} {rng.choice(('', 'N ', 'W '))}{name}"
    kind = rng.choice(("St", "Ave", "Rd"))
    door = rng.choice(("", "", f", Apt {rng.randint(1, 40)}"))
    street = f"{bare} {kind}{door}"
    first = rng.choice((f"{street}, {town}", f"{street}, {town}", street))
    second, relation = rng.choice([
        (f"{street}, {town} {rng.randint(10000, 99999)}", "same"),
        (f"{street}, {town.split()[0]}", "same"),
        (street, "same"),
        (f"{bare}{door}, {town}", "same"),
        (f"{bare}{door}", "same"),
        (f"{_other(name, 'english_streets', rng)} House, {street}, {town}", "same"),
        (f"{street.replace(name, _other(name, 'english_streets', rng))}, {town}", "different"),
        (street.replace(name, _other(name, "english_streets", rng)), "different"),
        (f"{street.replace(' N ', ' S ').replace(' W ', ' E ').replace(f' {kind}', ' Ln')}, {town}", "different"),
    ])  # fmt: skip
    return first, second, relation


def _place_pair(name: str, town: str, rng: random.Random) -> tuple[str, str, str]:
    place = f"{name} {rng.choice(WORDS['english_streets'])} {rng.choice(('House', 'Plaza', 'Centre', 'Hotel'))}"
    cut = rng.randrange(len(place) - 4, len(place))
    second, relation = rng.choice([
        (f"{place}, {town.split()[0]}", "same"),
        (f"{place[:cut]}{place[cut + 1 :]}, {town}", "same"),
        (f"{place}, {_other(town, 'english_towns', rng)}", "different"),
        (f"{place.replace(name, _other(name, 'english_streets', rng))}, {town}", "different"),
    ])  # fmt: skip
    return f"{place}, {town}", second, relation


def latin_pairs(count: int, seed: int) -> Iterator[tuple[str, str, str]]:
    rng = random.Random(seed)
    for _ in range(count):
        make = rng.choice((_street_pair, _street_pair, _place_pair))
        yield make(rng.choice(WORDS["english_streets"]), rng.choice(WORDS["english_towns"]), rng)
