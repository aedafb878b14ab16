"""Characters by how they sound, since most typing errors pick the wrong character for the right syllable."""

from functools import cache

import numpy as np
import pyarrow.parquet as pq

from address_align.parsing.words import DATA


@cache
def homophones() -> dict[int, int]:
    """For each Chinese character, the first character with its syllable. 十 stays apart from 四."""
    table = pq.ParquetFile(DATA / "sounds.parquet").read().to_pydict()
    first: dict[str, int] = {}
    sounds = zip(table["character"], table["syllable"], strict=True)
    return {ord(c): first.setdefault(syllable, ord(c)) for c, syllable in sounds if c != "十"}


@cache
def sound_table() -> np.ndarray:
    """`homophones` as an array that code points index."""
    table = np.arange(0x10000, dtype=np.uint16)
    table[list(homophones())] = list(homophones().values())
    return table


def by_sound(text: str) -> str:
    return text.translate(homophones())
