"""Contact details that have a fixed shape. Names and notes have none, and are left to the tagger."""

import re

from address_align.parsing.words import HAN, any_of

CONTACT = "\ue000"  # Takes a contact detail's place, since the tagger finds a recipient beside it.

_PHONE = r"""
    (?:(?<!\d)\(?\+?86\)?[- ]?)?1[3-9]\d[\d*]{4}\d{4}(?!\d)   # 13800000000, also straight after a room
  | (?<!\d)1[3-9]\d(?:[- .]?[\d*]{4}[- .]?[\d*]{3,5}|[- .]?[\d*]{3}[- .][\d*]{4,5})(?![\d*])  # 138 0000 000, masked
  | (?<=\d{3})1[3-9]\d{8}(?!\d)                               # a digit short, straight after a room
  | (?<![\d栋幢座元层楼])(?:\(0\d{2,3}\)[ ]?|0[1-9]\d{0,2}[- ]|0[1-9]\d{1,2})\d{3,4}[- ]?\d{4}(?!\d)  # 025-8312 3456
  | (?<![\d-])[48]00-?\d{3}-?\d{4}                            # 400-800-1234
  | (?<=[\s,])[2-9]\d{7}(?![^\s,])                            # 83123456
  | (?:\+1[ ]?)?(?:\(\d{3}\)[ ]?|(?<=[\s,])\d{3}-)\d{3}-\d{4} # (312) 555-0100
  | \+\d[\d -]{8,16}\d | \b0[79]\d{2,3}[- ]?\d{3}[- ]?\d{3}\b # +852 2345 6789, 0912-345-678
"""
_EXTENSION = r"(?:转\d+|-\d{4}(?![^\s,)]))?"
_PHONE_LABEL = rf"(?<![A-Z]){any_of('phone_labels')}[\s:.]*"
_DETAILS = [
    r"(?:身份证号?码?[\s:]*)?(?<!\d)\d{17}[\dX]",
    r"(?:(?:邮箱|E-?MAIL)[\s:]*)?(?a:(?<![\w.])[\w.]+@[\w-]+\.[\w.]+)",
    rf"(?:{_PHONE_LABEL})?(?:{_PHONE}){_EXTENSION}",
    rf"{_PHONE_LABEL}[\d*](?:[- ]?[\d*]){{5,16}}",  # 电话:8888 1234
    rf"(?<![A-Z]){any_of('account_labels')}(?:[\s:]+|(?<![A-Z])|(?=\d))(?a:[A-Z\d][\w-]{{4,}})",  # 微信:wxid_8f2k
    r"(?a:WXID_\w+)",
    rf"{any_of('recipient_labels')}[\s:]*[A-Z][A-Z.'-]*(?:[ ][A-Z][A-Z.'-]*){{0,2}}",  # 收件人:John Smith
    r"(?:门禁)?密码[\s:]*[\d#*]+",
    r"\*{5,}\d{4}(?!\d)",  # all but the end of a phone number
]
_CONTACT = re.compile("|".join(_DETAILS), re.VERBOSE | re.IGNORECASE)
_DATE = r"(?:\d{4}年)?\d\d?月\d\d?日"
_CLUTTER = re.compile(
    rf"""
    (?:邮编|邮政编码)[\s:]*\d{{5,6}}(?!\d)
  | ^\d{{5,6}}[\s,]*(?=[{HAN}])(?![部厂号信]) | ^\d{{3}}[ ]?(?=[台新桃高基嘉].[市县])  # a postcode first
  | (?<=[\d室号房楼])[\s,]+\d{{6}}$ | (?<=[{HAN}])(?<![栋幢座元层楼号区])[\s,]*\d{{6}}$  # a postcode last
  | \(\d{{6}}\)
  | (?:订单|运单|快递单|单)(?:编?号)?[\s:]*[A-Z]*\d{{6,}} | ^\d{{10,}}[\s,]+          # an order's number
  | (?:统一)?(?:社会)?信用代码[\s:]*[\dA-Z]{{18}}
  | (?:姓名[\s:]*[{HAN}]{{2,4}}[ ]?)?性别[\s:]*[男女]                                # from an identity card
  | (?:民族[{HAN}]{{1,4}}?[ ]?)?出生[\s:]*{_DATE}[ ]?(?:住址)?
  | {_DATE}(?:[到至-]{_DATE})?(?:[上下]午)?(?:\d\d?点)?(?:[以之]?[前后])?(?:再?送货?|不在家)?
  | (?:营业时间[\s:]*)?\d\d?:\d\d[ ]?[-至到][ ]?\d\d?:\d\d
  | \(cid:\d+\) | &nbsp;?                                                           # left by a PDF or a web page
  | ^\d{{1,3}}[.、)][ ]?(?=[{HAN}])                                                 # a line's number: 12.
  | {any_of("address_labels")}\d?: | ^{any_of("address_labels")}(?!不)
    """,
    re.VERBOSE,
)
# A marketplace's code for a hidden phone number, such as [4821]. After a house number or a building, it is a room.
_PRIVACY_CODE = re.compile(r"(?<![号栋幢座元层楼厦])\(\d{4}\)(?![室房号])")
# Most rows have none of this, and one cheap search lets them skip the costly ones.
MAY_HOLD_CONTACTS = (
    rf"\d{{5}}|[- *(.]\d{{4}}|\d\*|[@:]|^\d|址|密码|\d月|性别|[A-Za-z]{{2}}|{any_of('recipient_labels')}"
)


def without_contacts(text: str) -> str:
    """Contact details become CONTACT. Postcodes, line numbers and the labels of a form are removed."""
    text = _CONTACT.sub(CONTACT, text)
    if sum(map(str.isdigit, text)) > 4:  # Otherwise the code is the address's only number.
        text = _PRIVACY_CODE.sub(CONTACT, text)
    return " ".join(_CLUTTER.sub(" ", text).split())
