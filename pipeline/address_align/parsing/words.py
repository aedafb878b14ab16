"""The word lists of data/words.toml."""

import re
import tomllib
from collections.abc import Iterable
from pathlib import Path

DATA = Path(__file__).parent / "data"
HAN = "\u3400-\u9fff"

_WORDS = tomllib.loads((DATA / "words.toml").read_text(encoding="utf-8"))


def listed(*names: str) -> tuple[str, ...]:
    return tuple(word for name in names for word in _WORDS[name].split())


def table(name: str) -> dict[str, str]:
    return _WORDS[name]


def one_of(words: Iterable[str]) -> str:
    """A pattern that matches any of these words, the longest first."""
    longest_first = sorted(dict.fromkeys(words), key=len, reverse=True)
    return f"(?:{'|'.join(map(re.escape, longest_first))})"


def any_of(*names: str) -> str:
    """As `one_of`, for the words of these lists."""
    return one_of(listed(*names))
