"""Given pairs of rows with their extras, decided in this process and without a table's counts."""

import numpy as np
import pyarrow as pa

from address_align.matching.decision import Scorer
from address_align.matching.extras import with_extras
from address_align.matching.pairs import Pairs, Traits
from address_align.matching.places import parse_places
from address_align.matching.rules import Rule
from address_align.matching.screen import Screen
from address_align.matching.weighing import NEVER, Names, weigh, with_final_verdict
from address_align.parsing.parser import Parser


def decide_rows(addresses: list[str], extras: pa.Table, parser: Parser, screen: Screen, scorer: Scorer) -> pa.Table:
    """Each row of the first half against that of the second. `extras` has the EXTRAS of the rows."""
    places = with_extras(parse_places(addresses, parser, screen.level), extras, parser.synonyms)
    a, b = np.arange(len(places)).reshape(2, -1)
    pairs = Pairs(Traits(places, screen.level), a, b)

    scopes = places["scope"].to_numpy()
    other_scope = scopes[a] != scopes[b]
    rules = np.where(other_scope, np.uint8(Rule.OTHER_SCOPE), screen.rules(pairs))
    scored = scorer(screen.table(pairs, rules))
    weighed = weigh(pairs, screen.tolerance)
    columns = dict(zip(scored.column_names, scored.columns, strict=True))
    columns |= {
        "names": np.where(other_scope, np.uint8(Names.NEITHER), weighed["names"].to_numpy()),
        "weight": np.where(other_scope, NEVER, weighed["weight"].to_numpy()),
        "metres": weighed["metres"],
        "may_be_one_door": weighed["may_be_one_door"],
        "name_a": places["row_name"].take(a),
        "name_b": places["row_name"].take(b),
    }
    return with_final_verdict(pa.table(columns), scorer.threshold)
