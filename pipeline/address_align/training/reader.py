"""How a model in training reads pairs: with all the evidence that a run would give it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from address_align.arrays import as_column
from address_align.matching.encoding import Encoded
from address_align.matching.evidence import evidence_names
from address_align.matching.levels import FINEST, allowed, relation_of_finest
from address_align.matching.lexicon import Lexicon
from address_align.matching.marking import Marked
from address_align.matching.model import Model
from address_align.matching.pairs import Pairs, Traits
from address_align.matching.places import COMPARED, parse_places
from address_align.matching.screen import Screen
from address_align.matching.term_counts import SPREAD, spread_of, term_columns, terms_on_streets, widespread_terms
from address_align.parsing.parser import BATCH_TEXTS, Parser
from address_align.parsing.schema import MatchLevel
from address_align.training.fitting import Examples

_CHARACTERS = 3000
_WITHOUT_TABLE = 0.3  # of the addresses. `align score` and `align serve` count no terms, so a model must do without.


def _places(texts: Sequence[str], parser: Parser, level: MatchLevel) -> pa.Table:
    batches = (texts[start : start + BATCH_TEXTS] for start in range(0, max(len(texts), 1), BATCH_TEXTS))
    tables = (parse_places(batch, parser, level).select(COMPARED) for batch in batches)
    return pa.concat_tables(
        pa.table(dict(zip(COMPARED, table.columns, strict=True)) | term_columns(table)) for table in tables
    )


@dataclass(frozen=True)
class Reader:
    parser: Parser
    screen: Screen
    lexicon: Lexicon
    widespread: pa.Table  # the terms of the table that the pairs come from

    @classmethod
    def anew(cls, parser: Parser, addresses: Sequence[str], level: MatchLevel) -> "Reader":
        places = _places(addresses, parser, level)
        lexicon = Lexicon.of(places["whole_text"], _CHARACTERS)
        return cls(parser, Screen(level, evidence_names(parser)), lexicon, widespread_terms(terms_on_streets(places)))

    @classmethod
    def of(cls, model: Model, addresses: Sequence[str], level: MatchLevel) -> "Reader":
        return replace(cls.anew(model.parser, addresses, level), screen=model.screen(level), lexicon=model.lexicon)

    def screened(self, frame: pd.DataFrame) -> pa.Table:
        """The pairs of the columns a and b."""
        index, texts = pd.factorize(pd.concat([frame.a, frame.b]))
        places = _places(list(texts), self.parser, self.screen.level)
        a, b = np.split(index, 2)
        # A pair's spread is the least of its two sides', so it is enough to hide that of one.
        spread = spread_of(places, self.widespread)
        spread[np.random.default_rng(0).random(len(places)) < _WITHOUT_TABLE] = 0
        pairs = Pairs(Traits(places.append_column(SPREAD, as_column(spread)), self.screen.level), a, b)
        return self.screen.table(pairs, self.screen.rules(pairs))

    def examples(self, screened: pa.Table, labels: Sequence[str]) -> Examples:
        """Each label names some of FINEST. A `characters` model learns the relations that those mean at its level."""
        targets = allowed(labels, FINEST)
        if self.screen.reads_whole:
            return Examples.of(Marked(screened, self.lexicon), targets)
        return Examples.of(Encoded(screened, self.lexicon), targets @ relation_of_finest(self.screen.level) > 0)
