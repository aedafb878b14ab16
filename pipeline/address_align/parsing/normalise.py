"""One spelling for each character."""

import re
import unicodedata
from functools import cache

import numpy as np
import opencc

from address_align.parsing.characters import Characters

# NFKC folds the Kangxi radicals but not the CJK Radicals Supplement, which text copied from PDFs has.
_RADICALS = (
    "⺁厂⺇几⺌小⺎兀⺏尢⺒巳⺓幺⺛旡⺝月⺟母⺠民⺩王⺪疋⺫目⺬示⺮竹⺶羊⺺聿⺼肉⻁虎⻃西⻄西⻅见⻆角⻇角⻈讠⻉贝⻊足⻋车"
    "⻑长⻒长⻓长⻔门⻗雨⻘青⻙韦⻚页⻛风⻜飞⻝食⻡首⻢马⻣骨⻤鬼⻥鱼⻦鸟⻧卤⻨麦⻩黄⻪黾⻫齐⻬齐⻭齿⻮齿⻯龙⻰龙⻱龟⻲龟⻳龟"
)
_LOOK_ALIKES = "—-–-―-‐-−-─-~-〜-【(】)[(])〔(〕){(})○〇。,衖弄邨村"
_INVISIBLE = "\u00ad\u200b\u200c\u200d\u200e\u200f\u202a\u202c\u2060\ufeff"
_IDLE_SPACE = re.compile("(?<![A-Za-z0-9]) | (?![A-Za-z0-9])")
_SPACED_OUT = re.compile(r"(?<!\S)(?:[^\x00-\x7f] ){3,}[^\x00-\x7f](?!\S)")


@cache
def _characters() -> dict[int, str]:
    """Script is converted a character at a time: phrase rules would rewrite proper names."""
    han = [chr(point) for point in range(0x3400, 0xA000)]
    simplified = opencc.OpenCC("t2s").convert("\n".join(han)).split("\n")
    table = {ord(old): new for old, new in zip(han, simplified, strict=True) if old != new and old != "乾"}
    pairs = _RADICALS + _LOOK_ALIKES
    table |= dict(zip(map(ord, pairs[::2]), pairs[1::2], strict=True))
    return table | dict.fromkeys(range(32), " ") | dict.fromkeys(map(ord, _INVISIBLE), "")


def fold(text: str) -> str:
    """Half-width, simplified text with single spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).translate(_characters()).split())


def without_idle_spaces(text: str) -> str:
    """Only between two numbers or Latin words can a space say something, as in 3 501."""
    return _IDLE_SPACE.sub("", text)


def closed_up(text: str) -> str:
    """Text from a scanned form has a space after each character: 宁 波 市 人 民 路."""
    return _SPACED_OUT.sub(lambda found: found[0].replace(" ", ""), text)


@cache
def _is_plain() -> np.ndarray:
    """For each code point up to 0xFFFF, whether `fold` is sure to leave it as it is."""
    is_plain = np.zeros(0x10000, bool)
    is_plain[ord("!") : ord("~") + 1] = True
    is_plain[0x4E00:0xA000] = True
    is_plain[list(_characters())] = False
    return is_plain


def fold_all(texts: list[str]) -> list[str]:
    """Most texts need no folding, which is quicker to see for a whole batch."""
    characters = Characters(texts)
    is_plain = _is_plain().take(characters.points, mode="clip")
    folded = list(texts)
    for row in set(characters.row[~is_plain].tolist()):
        folded[row] = fold(texts[row])
    return folded
