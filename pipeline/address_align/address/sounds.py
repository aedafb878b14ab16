"""Characters by how they sound, since most typing errors pick the wrong character for the right syllable."""

from functools import cache

import pyarrow.parquet as pq

from address_align.address.gazetteer import DATA


@cache
def homophones() -> dict[int, int]:
    """For each Chinese character, the first character with its syllable. 十 stays apart from 四."""
    table = pq.ParquetFile(DATA / "sounds.parquet").read().to_pydict()
    first: dict[str, int] = {}
    sounds = zip(table["character"], table["syllable"], strict=True)
    return {ord(c): first.setdefault(syllable, ord(c)) for c, syllable in sounds if c != "十"}


def by_sound(text: str) -> str:
    return text.translate(homophones())
