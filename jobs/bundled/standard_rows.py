"""Tagged rows written again as the parser writes them, so that the tagger learns to read `standard_address` too."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from address_align.arrays import rank_in_run
from address_align.parsing.corrections import corrected
from address_align.parsing.kinds import Kind
from address_align.parsing.parts import region_columns
from address_align.parsing.reading import read_values
from address_align.parsing.spans import Spans
from address_align.parsing.standard import standard_divisions, standard_words
from address_align.training.tagged_rows import Row


def in_standard_form(rows: Sequence[Row]) -> list[Row]:
    tagged = Spans.of([(number, *span) for number, row in enumerate(rows) for span in row], len(rows))
    values, remainders = read_values(replace(tagged, start=rank_in_run(tagged.is_first).astype(np.int32)))
    spans = corrected(values)

    standard: list[Row] = [[] for _ in rows]
    for kind, names in standard_divisions(region_columns(spans)):
        for row, name in zip(standard, names.to_pylist(), strict=True):
            row += [(kind, name)] if name else []
    words = standard_words(spans.plus(remainders))
    words = words.relabelled(words.are(Kind.REMAINDER), Kind.REMARK)
    for number, code, text in zip(words.row.tolist(), words.kind.tolist(), words.text.to_pylist(), strict=True):
        standard[number].append((Kind(code), text))
    return [row for row in standard if row]
