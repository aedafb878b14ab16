"""Labelled pairs made from unlabelled addresses, by rewriting each in a way whose effect is known."""

import random
from collections.abc import Iterator, Sequence

from address_align.parsing.parser import Parser
from address_align.training.rewriting.name_changes import WORDS
from address_align.training.rewriting.other_site import OtherSite
from address_align.training.rewriting.rewriter import DISTANT, REGION
from address_align.training.rewriting.same_door import SameDoor
from address_align.training.rewriting.same_site import SameSite
from address_align.training.written import read_addresses

_TRIES = 40
_WITH_BOILERPLATE = 0.06


def with_boilerplate(a: str, b: str, name: str, rng: random.Random) -> tuple[str, str]:
    """Both with the same words of some system, such as its depot's name. Those change nothing."""
    template = rng.choice(WORDS["boilerplate"]).replace("NAME", name)
    return template.replace("ADDRESS", a), template.replace("ADDRESS", b)


def varied_pairs(texts: Sequence[str], parser: Parser, count: int, seed: int) -> Iterator[tuple[str, str, str]]:
    """Up to `count` of (a, b, finest level), fewer where the addresses lend themselves to few rewritings."""
    rng = random.Random(seed)
    addresses = [address for address in read_addresses(texts, parser) if address.without(*REGION).words]
    if not addresses:
        return
    rewriter = SameDoor(addresses, rng)
    rewritings = rewriter.rewritings() + SameSite(addresses, rng).rewritings() + OtherSite(addresses, rng).rewritings()
    for rewriting in rng.choices(rewritings, [rewriting.weight for rewriting in rewritings], k=count):
        tries = (rewriting.rewrite(rng.choice(addresses)) or (None, None) for _ in range(_TRIES))
        a, b = next(((a, b) for a, b in tries if a and b), (None, None))
        if a and b:
            differ = {kind for kind in DISTANT if a.texts(kind) != b.texts(kind)}
            pair = rewriter.restyled(a, differ), rewriter.restyled(b, differ)
            if rng.random() < _WITH_BOILERPLATE:
                pair = with_boilerplate(*pair, rewriter.names.invented(rng.randint(2, 4)), rng)
            yield *pair, rewriting.finest
