"""Reading the number in a span that the tagger has found: 三号楼 is 3, and 二十七、二十八层 is 27-28."""

import re
from functools import lru_cache

from address_align.parsing.words import any_of, listed, one_of, table

NUMERALS = "〇零幺一二两三四五六七八九壹贰叁肆伍陆柒捌玖十拾百佰"
MASK = "*"
_PLAIN_NUMERALS = str.maketrans("〇幺两壹贰叁肆伍陆柒捌玖拾佰", "零一二一二三四五六七八九十百")
_DIGITS = str.maketrans("零一二三四五六七八九", "0123456789")
_NUMERAL = re.compile(f"[{NUMERALS}]+")
_COUNTING = re.compile(
    rf"""
    [{NUMERALS}]+
    (?=(?:[-、][{NUMERALS}]+)*{any_of("counted")})  # 三号楼, 一、二期
    (?!{any_of("not_counted")})                     # but not 三门峡
  | (?<=第)[{NUMERALS}]+                            # 第四医院
    """,
    re.VERBOSE,
)
_ROMAN = {"I": "1", "II": "2", "III": "3", "IV": "4", "V": "5"}
_ROMAN_PHASE = re.compile(r"(?<![A-Z\d])(?:I{1,3}|IV|V)(?=期)")
_AROUND = re.compile(any_of("around_codes", "uses"))
_FLOORS = table("floors")
# Applied in this order to a span without the words around its code.
_TIDYING = [
    (re.compile(r"(?<=\d)O|O(?=\d\d)"), "0"),  # 3O2
    (re.compile(r"(?<=\w) *[之附副付至到~_/-]+ *(?=\w)"), "-"),  # 33号附8, 610至614
    (re.compile(r"(?<=\w) *[、,;.和及&] *(?=\w)"), "、"),
    (re.compile(r"(?<=[\dA-Z]) +(?=[\dA-Z])"), "-"),
    (re.compile(r"[^\w*、.-]|_|^[、.之-]+|[、.-]+$"), ""),
    (re.compile(r"(?<![\d.*])0+(?=\d)"), ""),
]
_SPACE_IN_NUMBER = re.compile(r"(?<=\d) (?=\d)")
_DASH_AS_ONE = re.compile(r"(?<=\d)一(?=\d|[A-Za-z]\d)")
_DOOR_AGAIN = re.compile(r"(?<![\d-])((\d[\d-]{2,})[室号房]? ?\([^()\d]+)\2[室号房]?\)")
_BASEMENT = re.compile(r"^(?:地下第?|B|-)(?=\d)")
_LETTER_F = re.compile(r"/?F$|^(?:F|L|地上第?)(?=\d)")
_TOKEN = re.compile(rf"[\d*]+(?:\.\d+)?|[A-Z]+|{any_of('code_characters')}")
_ANY_TOKEN = re.compile(r"[\d*]+(?:\.\d+)?|[A-Z]+|[^\W附之]")
_SIDES = "".join(listed("code_characters"))
_ZONE = re.compile(rf"(?<![A-Z\d])([A-Z]?\d+|[A-Z]|[{_SIDES}]+(?=[区苑]))({any_of('zones')})")
_SAME_WORDS = table("same_words")
_GROUPS = table("groups")
_GROUP = re.compile(f"{one_of(_GROUPS)}$")
_SECTION = re.compile(f"[{NUMERALS}]+(?=段$)")


@lru_cache(maxsize=4096)
def to_digits(numeral: str) -> str:
    """八十六 is 86 and 一〇八 is 108. What is no number stays as it is."""
    plain = numeral.translate(_PLAIN_NUMERALS)
    if "十" not in plain and "百" not in plain:
        return plain.translate(_DIGITS)
    import cn2an  # It is slow to import, and most workers never parse.

    try:
        return str(int(cn2an.cn2an(plain, "normal")))
    except (ValueError, KeyError):
        return numeral


def _spaced_digits(numeral: re.Match[str]) -> str:
    """之四302 is not 4302."""
    before = numeral.string[: numeral.start()][-1:]
    after = numeral.string[numeral.end() :][:1]
    digits = to_digits(numeral[0])
    return "-" * before.isdigit() + digits + "-" * after.isdigit() if digits.isdigit() else digits


def counted_in_digits(name: str) -> str:
    """Write as digits the numerals that count something (三十三小区), and leave those in names (三阳路)."""
    if "期" in name:
        name = _ROMAN_PHASE.sub(lambda roman: _ROMAN[roman[0]], name)
    return _COUNTING.sub(_spaced_digits, name)


def section_in_digits(road: str) -> str:
    """人民南路四段 is 人民南路4段. The road's own name stays as it is."""
    return _SECTION.sub(_spaced_digits, road)


def as_zone(name: str) -> str:
    """A numbered part of a site in short, such as 3组 for 第三村民小组. Any other name gives the empty text."""
    short = counted_in_digits(_GROUP.sub(lambda word: _GROUPS[word[0]], name)).removeprefix("第")
    return short if _ZONE.fullmatch(short) else ""


def all_in_digits(text: str) -> str:
    return _NUMERAL.sub(_spaced_digits, text)


def _as_range(code: str) -> str:
    """27、28 is 27-28, but 3、5 is not 3-5."""
    items = code.split("、")
    if len(items) < 2 or not all(item.isdecimal() for item in items):
        return code
    first = int(items[0])
    in_a_row = [int(item) for item in items] == list(range(first, first + len(items)))
    return "-".join(items) if in_a_row else code


def with_dashes(text: str) -> str:
    """A Chinese keyboard offers 一 sooner than a dash: 11一2一401."""
    return _DASH_AS_ONE.sub("-", text)


def without_door_said_again(text: str) -> str:
    """518号7-2(永辉超市楼上7-2) names one door."""
    return _DOOR_AGAIN.sub(r"\1)", text)


def read_code(text: str) -> str:
    """The code of a house, building, unit or room, without the words around it."""
    text = _SPACE_IN_NUMBER.sub("", text)
    code = _AROUND.sub(" ", all_in_digits(text)).strip()
    if code.isdecimal():
        return code.lstrip("0") or "0"
    for pattern, replacement in _TIDYING:
        code = pattern.sub(replacement, code)
    return _as_range(code)


def read_floor(text: str) -> str:
    text = all_in_digits(text.strip())
    return _FLOORS.get(text) or read_code(_LETTER_F.sub("", _BASEMENT.sub("负", text)))


def tokens(code: str) -> list[str]:
    """What a code is compared by: A1-302 is A, 1 and 302."""
    return _TOKEN.findall(code)


def building_tokens(code: str) -> list[str]:
    """On a campus, one character before the number is part of it: 学2 is not 教2."""
    everything, plain = _ANY_TOKEN.findall(code), tokens(code)
    return everything if plain and everything[1:] == plain else plain


def zones(name: str) -> list[str]:
    """The numbered parts of a site that a name mentions, each as its word and its code: 期:2 for 翠柏花园2期."""
    return [f"{_SAME_WORDS.get(word, word)}:{code.lstrip('0')}" for code, word in _ZONE.findall(name)]
