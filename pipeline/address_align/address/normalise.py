"""One spelling for each character and numeral, without contact details and delivery notes."""

import re
import unicodedata
from functools import cache, lru_cache

import opencc

# NFKC folds the Kangxi radicals but not the CJK Radicals Supplement, which text copied from PDFs has.
_RADICALS = (
    "⺁厂⺇几⺌小⺎兀⺏尢⺒巳⺓幺⺛旡⺝月⺟母⺠民⺩王⺪疋⺫目⺬示⺮竹⺶羊⺺聿⺼肉⻁虎⻃西⻄西⻅见⻆角⻇角⻈讠⻉贝⻊足⻋车"
    "⻑长⻒长⻓长⻔门⻗雨⻘青⻙韦⻚页⻛风⻜飞⻝食⻡首⻢马⻣骨⻤鬼⻥鱼⻦鸟⻧卤⻨麦⻩黄⻪黾⻫齐⻬齐⻭齿⻮齿⻯龙⻰龙⻱龟⻲龟⻳龟"
)
_LOOK_ALIKES = "—-–-―-‐-−-─-~-〜-【(】)[(])〔(〕){(})○〇。,衖弄邨村"
_INVISIBLE = "\u00ad\u200b\u200c\u200d\u200e\u200f\u202a\u202c\u2060\ufeff"

HAN = "\u3400-\u9fff"
NUMERALS = "〇零幺一二两三四五六七八九十百"
_SURNAMES = (
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何高林罗郑梁谢宋唐许韩冯邓曹彭曾肖田董袁潘于蒋蔡余杜叶程苏魏吕丁任沈姚卢姜崔"
    "钟谭陆汪范金石廖贾夏韦付方白邹孟熊秦邱江尹薛闫段雷侯龙史陶黎贺顾毛郝龚邵万钱严覃武戴莫孔向汤欧"
)
_START, _END = r"(?<![^\s,;:()/])", r"(?![^\s,;()/])"
_NAME = rf"[{_SURNAMES}小老][{HAN}]{{1,2}}(?<![省市区县镇乡村路街巷道号楼栋室厦园苑店厂庄城湾寨屯营沟坝组家])"
_PHONE_LABEL = r"(?:联系电话|联系方式|电话|手机号?码?|座机|(?i:tel|phone|mobile))[\s:.]*"
_MOBILE = r"(?:(?<!\d)\(?\+?86\)?[- ]?)?(?:1[3-9]\d[\d*]{4}\d{4}|(?<!\d)1[3-9]\d[- .][\d*]{4}[- .]?\d{4})"
_LANDLINE = (
    r"(?<![\d栋幢座元层楼])(?:\(0\d{2,3}\) ?|0[1-9]\d{1,2}[- ]?)\d{3,4}[- ]?\d{4}"
    r"|(?<![\d-])[48]00-\d{3}-\d{4}|(?<=[\s,])[2-8]\d{7}(?![^\s,])"
)
_WESTERN = r"(?:\+1 ?)?(?:\(\d{3}\) ?|(?<=[\s,])\d{3}-)\d{3}-\d{4}|\+\d[\d -]{8,16}\d|\b07\d{3} ?\d{6}"
_EXTENSION = r"(?:转\d+|-\d{4}(?![^\s,)]))?"
_PHONE = rf"(?:(?:{_PHONE_LABEL})?(?:{_MOBILE}|{_LANDLINE}|{_WESTERN})|{_PHONE_LABEL}\d[\d-]{{6,16}}){_EXTENSION}(?!\d)"
_AFTER_DOOR = rf"(?:{_START}|(?<=[\d室号楼栋房厦]))"
_CONTACT = re.compile(
    rf"(?:{_AFTER_DOOR}{_NAME}(?:\(\d{{4}}\))?[\s,:(]*)?{_PHONE}(?:[\s,)]*{_NAME}收?{_END})?"
    rf"|^{_NAME}(?=[\s,].*1[3-9]\d{{9}})"
    rf"|(?:收件人|收货人|联系人|姓名)[\s:]*[{HAN}·]{{2,8}}?(?=[\s\d,;()]|$|电话|手机|联系|地址|[{HAN}]{{2}}[省市])"
    rf"|(?:{_START}{_NAME}|[{_SURNAMES}])(?:先生|女士|小姐|老师|师傅|经理)收?(?:{_END}|(?=1[3-9]\d{{9}}))"
    rf"|^[{_SURNAMES}](?:先生|女士|小姐)(?![路街巷村])"
    rf"|{_AFTER_DOOR}{_NAME} ?\(?收\)?{_END}"
    r"|(?:邮编|邮政编码)[\s:]*\d{6}(?!\d)|(?:身份证号?码?[\s:]*)?(?<!\d)\d{17}[\dXx]|(?:门禁)?密码[\s:]*[\d#*]+"
    r"|(?a:(?<![\w.])[\w.]+@[\w-]+\.[\w.]+)"
    r"|(?:收货|收件|详细|联系|通讯|注册)?地址:|所在地区:|^(?:收货|收件|详细)?地址"
)
_POSTCODE = re.compile(rf"^\d{{6}}[\s,]+(?=[{HAN}])|(?<=[\d室号房])[\s,]+\d{{6}}$|\(\d{{6}}\)")
_DROP_OFF = r"(?:快递柜|快递|丰巢|菜鸟|驿站|门口|门卫|前台|物业|保安|传达室|楼下|自提柜)"
_NOTE = re.compile(
    rf"(?:(?<![申聘])请(?=[放送勿不提打联务尽在])|麻烦|谢谢|(?:不要|不|勿|可|直接)?(?<![解开])放[在到]?{_DROP_OFF}|{_DROP_OFF}?代收(?![点站])"
    r"|送货上门|送货前|到了?[打给]|到[后付]|电联|电话联系|提前联系|本人签收|周末[不勿可送]|工作日[送派配收]|备注:"
    r"|[仅只](?:限|作为?|用于)|限办公|(?:办公|经营)(?:场所|地址)(?=\)|$)|(?:住所|自主|承诺)申报|申报承诺|集群注册|一照多址|一址多照)([^,;()]*)"
)
_ADDRESS_IN_NOTE = re.compile(
    r"[\s送寄放到至往在给]*(.*(?:\d(?:号(?!.{0,2}柜)|[栋幢室层楼房]|单元|\d\d(?!\d?[:点]))|..[市路街]).*)"
)
# Most rows have none of this, and one cheap search lets them skip the costly ones.
_MAY_HOLD_NOISE = re.compile(
    r"\d{6}|[- *]\d{4}|[请烦谢放收送到联限仅只姓址申群所@密]|先生|女士|小姐|老师|师傅|经理|周末|工作日|备注"
)
_LEFTOVERS = re.compile(r"\([\s,;!]*\)|^[\s,;:!)/]+|[\s,;:!(/]+$")

_COUNTED = "号|#|栋|幢|座|楼|层|单元|室|房|期|段|组|弄|巷|区|队|社(?!区)|排|门|米|公里|户|梯|间|街坊|街区"
_NUMBER = re.compile(
    rf"(?<![{NUMERALS}])[{NUMERALS}]+(?=(?:[-、][{NUMERALS}]+)* ?(?:{_COUNTED}))"
    r"(?!门峡|门口|[楼房门]?(?:[村镇乡路]|街(?![区坊])))"
    rf"|(?<=[\dA-Z号室房元层楼]之)[{NUMERALS}]+|(?<=[元层楼栋幢])[{NUMERALS}]{{3,4}}$"
)
_NUMERAL = re.compile(f"[{NUMERALS}]")
_DIGITS = str.maketrans("〇零幺一二两三四五六七八九", "0011223456789")


@cache
def _characters() -> dict[int, str]:
    """Script is converted a character at a time: phrase rules would rewrite proper names."""
    han = [chr(point) for point in range(0x3400, 0xA000)]
    simplified = opencc.OpenCC("t2s").convert("\n".join(han)).split("\n")
    table = {ord(old): new for old, new in zip(han, simplified, strict=True) if old != new and old != "乾"}
    pairs = _RADICALS + _LOOK_ALIKES
    table |= dict(zip(map(ord, pairs[::2]), pairs[1::2], strict=True))
    return table | dict.fromkeys(range(32), " ") | dict.fromkeys(map(ord, _INVISIBLE), "")


@cache
def _foldable() -> frozenset[str]:
    return frozenset(map(chr, _characters()))


def fold(text: str) -> str:
    """Half-width, simplified text with single spaces."""
    text = unicodedata.normalize("NFKC", text)
    return " ".join((text if _foldable().isdisjoint(text) else text.translate(_characters())).split())


def _without_note(note: re.Match[str]) -> str:
    """请送到3栋101 is a note, but its end is the address."""
    kept = _ADDRESS_IN_NOTE.fullmatch(note[1])
    return f" {kept[1]}" if kept else ""


def clean(text: str) -> str:
    """The address as results show it: folded, without phone numbers, recipients and delivery notes."""
    text = fold(text)
    if _MAY_HOLD_NOISE.search(text):
        bare = _POSTCODE.sub(" ", _NOTE.sub(_without_note, _CONTACT.sub(" ", text)).strip())
        if bare != text:
            return " ".join(_LEFTOVERS.sub("", _LEFTOVERS.sub("", bare)).split())
    return text


@lru_cache(maxsize=4096)
def to_digits(numeral: str) -> str:
    """八十六 is 86 and 一〇八 is 108. What is no number stays as it is."""
    if "十" not in numeral and "百" not in numeral:
        return numeral.translate(_DIGITS)
    import cn2an  # It is slow to import, and most workers never parse.

    try:
        return str(int(cn2an.cn2an(numeral.replace("〇", "零").replace("两", "二"), "normal")))
    except (ValueError, KeyError):
        return numeral


def _spaced_digits(match: re.Match[str]) -> str:
    """之四302 is not 4302."""
    before, after = match.string[match.start() - 1 : match.start()], match.string[match.end() : match.end() + 1]
    return " " * before.isdigit() + to_digits(match[0]) + " " * (after.isascii() and after.isalnum())


def arabic_numbers(text: str) -> str:
    """Write as digits the numerals that count something (三号楼), and leave those in names (三阳路)."""

    return _NUMBER.sub(_spaced_digits, text) if _NUMERAL.search(text) else text
